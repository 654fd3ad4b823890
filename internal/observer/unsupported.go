//go:build !linux || !(amd64 || arm64)

package observer

import (
	"context"
	"fmt"
	"runtime"
	"syscall"
)

// Supported says why nothing can be observed here.
func Supported() error {
	return fmt.Errorf("%w: it needs Linux on amd64 or arm64, and this is %s on %s", ErrUnsupported, runtime.GOOS, runtime.GOARCH)
}

// Process is never made on this system. The Linux build documents it.
type Process struct{}

func Start(context.Context, Command) (*Process, error) { return nil, Supported() }
func (*Process) PID() int                              { return 0 }
func (*Process) Exited() <-chan struct{}               { return nil }
func (*Process) Flush() error                          { return Supported() }
func (*Process) Signal(syscall.Signal)                 {}
func (*Process) Kill()                                 {}
func (*Process) Wait() (Exit, error)                   { return Exit{}, Supported() }

// Claim is never made on this system.
type Claim struct{ Key string }

func NewClaim(string) (*Claim, error)                      { return nil, Supported() }
func (*Claim) Release(bool)                                {}
func (*Claim) Watch(...string) error                       { return Supported() }
func SettleAbandoned(string, func(key string) error) error { return Supported() }
func InheritedWrites() map[int]string                      { return nil }
