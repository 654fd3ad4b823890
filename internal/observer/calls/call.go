//go:build linux && (amd64 || arm64)

// Package calls knows which system calls are actions. It makes the filter that
// stops them, reads each as it is entered, and says what it did once it returns.
package calls

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/observer/tracee"
)

// Request is a system call as the kernel reports it.
type Request struct {
	ABI    uint32
	Number uint64
	Args   [6]uint64
}

// Foreign reports whether the call has another architecture's numbers, as in a 32-bit program.
func (r Request) Foreign() bool { return r.ABI != nativeABI }

// Call is a system call that has been entered.
type Call struct {
	Name string
	// Kills says that it sends SIGKILL, perhaps to the observer.
	Kills bool

	thread tracee.Thread
	args   [6]uint64
	reads  bool
	decode func(*Call)

	effects []effect
	// opens says that the result is a descriptor of the target, or with unnamed of a new file in that folder.
	opens, unnamed bool
	// hides says what cannot be seen if the call succeeds.
	hides string
	// unreadable is why the arguments could not be read.
	unreadable error
}

// effect is one thing that a call asks for.
type effect struct {
	kind       event.ActionKind
	target, to tracee.File
	// message is the position, from 1, among the messages of a call that returns how many it sent.
	message int
	// incidental effects come only with success, and are no attempt of their own.
	incidental bool
}

// Enter reads a native call at whose entry the thread is stopped.
func Enter(thread tracee.Thread, request Request, reads bool) *Call {
	c := &Call{thread: thread, args: request.Args, reads: reads}
	// The kernel and the filter look only at the low half.
	number := uint64(uint32(request.Number))
	if rule, known := rules[number]; known {
		c.Name, c.decode = rule.name, rule.decode
		c.decode(c)
	} else if number > newestCall {
		c.Name, c.hides = fmt.Sprintf("system call %d", number), "this version does not know what it does"
	}
	return c
}

// Matters reports whether there may be anything to record when the call ends.
func (c *Call) Matters() bool { return len(c.effects) > 0 || c.hides != "" || c.unreadable != nil }

func (c *Call) add(kind event.ActionKind, target tracee.File) {
	c.effects = append(c.effects, effect{kind: kind, target: target})
}

func (c *Call) note(err error) { c.unreadable = cmp.Or(c.unreadable, err) }

func (c *Call) descriptorArgument(position int) int {
	if position == cwd {
		return unix.AT_FDCWD
	}
	return int(int32(c.args[position]))
}

func (c *Call) text(position int) string {
	text, err := c.thread.Text(c.args[position])
	c.note(err)
	return text
}

func (c *Call) words(address uint64, count int) []uint64 {
	raw, words := make([]byte, 8*count), make([]uint64, count)
	c.note(c.thread.Read(address, raw))
	for i := range words {
		words[i] = binary.NativeEndian.Uint64(raw[8*i:])
	}
	return words
}

func (c *Call) resolve(lookup tracee.Lookup) tracee.File {
	file, err := c.thread.Resolve(lookup)
	if err != nil {
		c.note(fmt.Errorf("finding %q: %w", lookup.Path, err))
	}
	return file
}

// named resolves a path of a call that refuses an empty one, which is therefore not taken for the folder.
func (c *Call) named(lookup tracee.Lookup) tracee.File {
	if lookup.Path == "" {
		c.note(unix.ENOENT)
	}
	return c.resolve(lookup)
}

func (c *Call) path(dir, path int, last tracee.Last) tracee.File {
	return c.named(tracee.Lookup{Dir: c.descriptorArgument(dir), Path: c.text(path), Last: last})
}

// pathAt reads the first two arguments of a call that takes AT_ flags, and acts on the descriptor if given no path.
func (c *Call) pathAt(flags uint64) tracee.File {
	if c.args[1] == 0 {
		return c.descriptor()
	}
	lookup := tracee.Lookup{Dir: c.descriptorArgument(0), Path: c.text(1)}
	if flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		lookup.Last = noFollow
	}
	if flags&unix.AT_EMPTY_PATH != 0 {
		return c.resolve(lookup)
	}
	return c.named(lookup)
}

func (c *Call) descriptor() tracee.File {
	file, err := c.thread.Descriptor(c.descriptorArgument(0))
	c.note(err)
	return file
}
