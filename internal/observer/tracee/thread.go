//go:build linux && (amd64 || arm64)

// Package tracee reads the memory, the descriptors and the paths of a thread that its tracer has stopped.
package tracee

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Thread is one thread, TID, of the process PID.
type Thread struct{ TID, PID int }

func (t Thread) proc(entry string) string { return "/proc/" + strconv.Itoa(t.TID) + "/" + entry }

// Read fills buffer from the thread's memory.
func (t Thread) Read(address uint64, buffer []byte) error {
	if len(buffer) == 0 {
		return nil
	}
	local := []unix.Iovec{{Base: &buffer[0], Len: uint64(len(buffer))}}
	n, err := unix.ProcessVMReadv(t.TID, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(buffer)}}, 0)
	if err == nil && n < len(buffer) {
		err = unix.EFAULT
	}
	if err != nil {
		return fmt.Errorf("reading the caller's memory: %w", err)
	}
	return nil
}

// Text reads a string that ends in a zero byte, and is no longer than a path.
func (t Thread) Text(address uint64) (string, error) {
	// An aligned piece never reaches into the next page, which may not be mapped.
	var piece [256]byte
	var text []byte
	for len(text) < unix.PathMax {
		part := piece[address%uint64(len(piece)):]
		if err := t.Read(address, part); err != nil {
			return "", err
		}
		part, _, ended := bytes.Cut(part, []byte{0})
		if text = append(text, part...); ended {
			return string(text), nil
		}
		address += uint64(len(part))
	}
	return "", unix.ENAMETOOLONG
}

// Arguments returns the process's command line as far as limit bytes reach, and whether that is all of it.
func (t Thread) Arguments(limit int) (arguments []string, whole bool) {
	file, err := os.Open(t.proc("cmdline"))
	if err != nil {
		return nil, false
	}
	defer file.Close()
	line, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil || len(line) == 0 {
		return nil, false
	}
	return strings.Split(strings.TrimSuffix(string(line[:min(len(line), limit)]), "\x00"), "\x00"), len(line) <= limit
}

// Status is what the kernel says of a thread.
type Status struct {
	PID, Parent, Tracer int
	// Ignored has bit n-1 set if signal n is ignored.
	Ignored uint64
}

// StatusOf describes a thread that has not been reaped.
func StatusOf(tid int) (status Status, _ error) {
	text, err := os.ReadFile(Thread{TID: tid}.proc("status"))
	if err != nil {
		return status, err
	}
	for line := range strings.Lines(string(text)) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), ":\t"); name {
		case "Tgid":
			status.PID, err = strconv.Atoi(value)
		case "PPid":
			status.Parent, err = strconv.Atoi(value)
		case "TracerPid":
			status.Tracer, err = strconv.Atoi(value)
		case "SigIgn":
			status.Ignored, err = strconv.ParseUint(value, 16, 64)
		}
		if err != nil {
			return status, fmt.Errorf("the status of thread %d: %w", tid, err)
		}
	}
	return status, nil
}
