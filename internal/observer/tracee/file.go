//go:build linux && (amd64 || arm64)

package tracee

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// File is what a path or a descriptor leads to.
type File struct {
	// Path is absolute and free of symbolic links, as seen from the observer's root.
	// What no file system holds has the kernel's name instead, such as "pipe:[7]" or "memfd:x".
	Path string
	// Guessed says that a folder on the way could not be entered, so that the rest of Path is as the caller wrote it.
	Guessed bool
	Exists  bool
	// Device is the number of a character device, or 0.
	Device uint64
}

// Anonymous reports whether no file system holds the file.
func (f File) Anonymous() bool { return !strings.HasPrefix(f.Path, "/") }

// Descriptor returns the file behind one of the thread's descriptors, or its working folder for AT_FDCWD.
func (t Thread) Descriptor(fd int) (File, error) { return t.linked(descriptorEntry(fd)) }

// Program returns the file that the process executes.
func (t Thread) Program() (File, error) { return t.linked("exe") }

func descriptorEntry(fd int) string {
	if fd == unix.AT_FDCWD {
		return "cwd"
	}
	return "fd/" + strconv.Itoa(fd)
}

func (t Thread) linked(entry string) (File, error) {
	handle, err := t.open(entry)
	if err != nil {
		return File{}, err
	}
	defer unix.Close(handle)
	return describe(handle)
}

func (t Thread) open(entry string) (int, error) {
	handle, err := locate(unix.AT_FDCWD, t.proc(entry), 0)
	if err != nil {
		return -1, fmt.Errorf("%s: %w", t.proc(entry), err)
	}
	return handle, nil
}

// locate gets a handle on a file without opening it, which could block or wake a device.
func locate(dir int, name string, flags int) (int, error) {
	for {
		handle, err := unix.Openat(dir, name, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
		if !errors.Is(err, unix.EINTR) {
			return handle, err
		}
	}
}

func readLink(dir int, name string) (string, error) {
	var text [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, text[:])
	if err != nil {
		return "", err
	}
	return string(text[:n]), nil
}

func describe(handle int) (File, error) {
	var stat unix.Stat_t
	name, err := readLink(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(handle))
	if err == nil {
		err = unix.Fstat(handle, &stat)
	}
	if err != nil {
		return File{}, fmt.Errorf("naming a file: %w", err)
	}
	// The kernel marks a name that is gone with a suffix, which a living name may have too.
	if former, marked := strings.CutSuffix(name, " (deleted)"); marked && !isNamed(name, &stat) {
		if name = former; stat.Nlink == 0 && strings.HasPrefix(name, "/memfd:") {
			name = name[1:]
		}
	}
	file := File{Path: name, Exists: true}
	if stat.Mode&unix.S_IFMT == unix.S_IFCHR {
		file.Device = stat.Rdev
	}
	return file, nil
}

func isNamed(name string, file *unix.Stat_t) bool {
	var named unix.Stat_t
	return unix.Lstat(name, &named) == nil && named.Dev == file.Dev && named.Ino == file.Ino
}
