//go:build linux && (amd64 || arm64)

package observer

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const claimPrefix = "observing-"

// Claim says that a run is being observed. It is an empty, locked file: if the observer dies, the
// file stays without its lock, and tells whoever comes next that the run's last actions may be missing.
type Claim struct {
	// Key is new and random. The run is to be opened with it.
	Key string

	path     string
	file     *os.File
	watchdog *exec.Cmd
	lifeline io.Closer
}

// NewClaim makes a durable claim in a ledger's folder.
func NewClaim(dir string) (*Claim, error) {
	c := &Claim{Key: claimPrefix + rand.Text()}
	c.path = filepath.Join(dir, c.Key)
	if err := c.create(dir); err != nil {
		c.Release(true)
		return nil, fmt.Errorf("marking the run as being observed: %w", err)
	}
	return c, nil
}

func (c *Claim) create(dir string) error {
	// The folder's lock keeps SettleAbandoned from finding the file before it is locked.
	folder, err := openLocked(dir, 0, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer folder.Close()
	if c.file, err = openLocked(c.path, os.O_CREATE|os.O_EXCL, unix.LOCK_EX); err != nil {
		return err
	}
	return folder.Sync()
}

func openLocked(path string, flags, how int) (*os.File, error) {
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Watch starts this program again with the given arguments, out of reach of the terminal and of signals
// to the process group. Its stdin ends if this process dies before it has released the claim.
func (c *Claim) Watch(arguments ...string) (err error) {
	watchdog := &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{"docket-watchdog"}, arguments...), SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if c.lifeline, err = watchdog.StdinPipe(); err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		return fmt.Errorf("starting the observer's watchdog: %w", err)
	}
	c.watchdog = watchdog
	return nil
}

// Release ends the claim. Unless the run was settled, by its seal, the claim is left for [SettleAbandoned].
func (c *Claim) Release(settled bool) {
	if settled {
		_ = os.Remove(c.path) // one that stays is found to have a sealed run
	}
	c.file.Close()
	if c.watchdog != nil {
		_, _ = c.watchdog.Process.Kill(), c.watchdog.Wait()
	}
}

// SettleAbandoned calls settle with the key of each claim whose observer is gone, and removes those that it settles.
func SettleAbandoned(dir string, settle func(key string) error) error {
	folder, err := openLocked(dir, 0, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	for _, name := range names {
		if strings.HasPrefix(name, claimPrefix) {
			err = cmp.Or(err, settleIfAbandoned(filepath.Join(dir, name), settle))
		}
	}
	return err
}

func settleIfAbandoned(path string, settle func(key string) error) error {
	file, err := openLocked(path, 0, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if err := settle(filepath.Base(path)); err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
