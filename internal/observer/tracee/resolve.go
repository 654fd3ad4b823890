//go:build linux && (amd64 || arm64)

package tracee

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// Last says what a call does with a symbolic link at the end of its path.
type Last int

// The ways to treat the last link.
const (
	Follow   Last = iota
	NoFollow      // unless a slash comes after it, as with lchown
	Entry         // never follows, as the call acts on the folder's entry: unlink, rename, mkdir
)

// Lookup is a path as a call gave it.
type Lookup struct {
	// Dir is the descriptor at which a relative path starts, or AT_FDCWD. An empty path names Dir itself.
	Dir  int
	Path string
	Last Last
	// InRoot makes Dir the root.
	InRoot bool
}

// maxLinks is the kernel's limit for one path.
const maxLinks = 40

// Resolve finds a file as the kernel would for the thread. The kernel cannot be asked
// to do that: it would use the observer's root, and the observer's /proc/self.
func (t Thread) Resolve(lookup Lookup) (File, error) {
	w := walk{thread: t, root: "root", at: -1, last: lookup.Last}
	start := descriptorEntry(lookup.Dir)
	if lookup.InRoot {
		w.root = start
	}
	if path.IsAbs(lookup.Path) {
		start = w.root
	}
	if err := w.move(t.open(start)); err != nil {
		return File{}, err
	}
	defer func() { unix.Close(w.at) }()
	w.prepend(lookup.Path)
	for len(w.ahead) > 0 {
		if err := w.step(); err != nil {
			file, nameErr := describe(w.at)
			missing := len(w.ahead) == 1 && errors.Is(err, unix.ENOENT)
			return File{Path: path.Join(file.Path, path.Join(w.ahead...)), Guessed: !missing}, nameErr
		}
	}
	return describe(w.at)
}

// walk is a lookup under way: it stands at a file, with names ahead of it.
type walk struct {
	thread Thread
	root   string
	at     int
	ahead  []string
	last   Last
	links  int
}

func (w *walk) move(handle int, err error) error {
	if err == nil {
		if w.at >= 0 {
			unix.Close(w.at)
		}
		w.at = handle
	}
	return err
}

func (w *walk) prepend(text string) {
	if len(w.ahead) == 0 && w.last == NoFollow && strings.HasSuffix(text, "/") {
		w.last = Follow
	}
	w.ahead = append(strings.FieldsFunc(text, func(r rune) bool { return r == '/' }), w.ahead...)
}

// step takes the first name ahead, and leaves it there if it fails.
func (w *walk) step() (err error) {
	name, final := w.ahead[0], len(w.ahead) == 1
	var link string
	switch {
	case name == "..":
		err = w.climb()
	case final && w.last != Follow:
		err = w.move(locate(w.at, name, unix.O_NOFOLLOW))
	case !final && w.move(locate(w.at, name, unix.O_NOFOLLOW|unix.O_DIRECTORY)) == nil:
	default:
		if link, err = readLink(w.at, name); err == nil {
			link, err = w.follow(name, link)
		} else if final {
			err = w.move(locate(w.at, name, unix.O_NOFOLLOW))
		}
	}
	if err == nil {
		w.ahead = w.ahead[1:]
		w.prepend(link)
	}
	return err
}

func (w *walk) climb() error {
	here, err := describe(w.at)
	root, rootErr := w.thread.linked(w.root)
	if err := cmp.Or(err, rootErr); err != nil || here.Path == root.Path {
		return err
	}
	return w.move(locate(w.at, "..", 0))
}

// follow goes to where a link starts, and returns what is left to walk of it.
func (w *walk) follow(name, text string) (string, error) {
	if w.links++; w.links > maxLinks {
		return "", unix.ELOOP
	}
	var system unix.Statfs_t
	if err := unix.Fstatfs(w.at, &system); err != nil {
		return "", err
	}
	switch inProc := system.Type == unix.PROC_SUPER_MAGIC; {
	case inProc && name == "self":
		return "", w.move(locate(unix.AT_FDCWD, fmt.Sprintf("/proc/%d", w.thread.PID), 0))
	case inProc && name == "thread-self":
		return "", w.move(locate(unix.AT_FDCWD, fmt.Sprintf("/proc/%d/task/%d", w.thread.PID, w.thread.TID), 0))
	case inProc && !strings.HasPrefix(text, "self/"):
		// Such a link leads to an open file, whatever its text says.
		return "", w.move(locate(w.at, name, 0))
	case path.IsAbs(text):
		return text, w.move(w.thread.open(w.root))
	}
	return text, nil
}
