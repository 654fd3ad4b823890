//go:build linux && (amd64 || arm64)

package calls

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/observer/tracee"
)

// writingFlags are those with which an open can change a file, at once or through its descriptor.
const writingFlags = unix.O_ACCMODE | unix.O_CREAT | unix.O_TRUNC

func onPath(kind event.ActionKind, dir, path int, last tracee.Last) func(*Call) {
	return func(c *Call) { c.add(kind, c.path(dir, path, last)) }
}

func onPathAt(kind event.ActionKind, flags int) func(*Call) {
	return func(c *Call) { c.add(kind, c.pathAt(c.args[flags])) }
}

func onDescriptor(kind event.ActionKind) func(*Call) {
	return func(c *Call) { c.add(kind, c.descriptor()) }
}

func onAttribute(last tracee.Last) func(*Call) {
	return func(c *Call) { c.add(c.attributeKind(1), c.path(cwd, 0, last)) }
}

func onDescriptorAttribute(c *Call) { c.add(c.attributeKind(1), c.descriptor()) }

func onAttributeAt(c *Call) { c.add(c.attributeKind(3), c.pathAt(c.args[2])) }

// attributeKind tells a user's own data from access lists, capabilities and labels.
func (c *Call) attributeKind(name int) event.ActionKind {
	if strings.HasPrefix(c.text(name), "user.") {
		return write
	}
	return permit
}

func (c *Call) openKinds(flags uint64) (kinds []event.ActionKind) {
	if flags&unix.O_PATH != 0 {
		return nil
	}
	if c.reads && flags&unix.O_ACCMODE != unix.O_WRONLY {
		kinds = append(kinds, event.FileRead)
	}
	if flags&writingFlags != 0 {
		kinds = append(kinds, write)
	}
	return kinds
}

func (c *Call) open(dir, path int, flags uint64, inRoot bool) {
	kinds := c.openKinds(flags)
	if len(kinds) == 0 {
		return
	}
	lookup := tracee.Lookup{Dir: c.descriptorArgument(dir), Path: c.text(path), InRoot: inRoot}
	if exclusive := uint64(unix.O_CREAT | unix.O_EXCL); flags&exclusive == exclusive {
		lookup.Last = entry
	} else if flags&unix.O_NOFOLLOW != 0 {
		lookup.Last = noFollow
	}
	c.unnamed = flags&unix.O_TMPFILE == unix.O_TMPFILE
	c.opened(kinds, c.named(lookup))
}

func (c *Call) opened(kinds []event.ActionKind, file tracee.File) {
	c.opens = true
	for _, kind := range kinds {
		c.add(kind, file)
	}
}

func (c *Call) openHow() {
	if how := c.words(c.args[2], 3); c.unreadable == nil {
		c.open(0, 1, how[0], how[2]&unix.RESOLVE_IN_ROOT != 0)
	}
}

func (c *Call) openHandle() {
	if kinds := c.openKinds(c.args[2]); len(kinds) > 0 {
		c.note(errors.New("a file handle has no path"))
		c.opened(kinds, tracee.File{})
	}
}

func (c *Call) symlink(link tracee.File) {
	c.effects = append(c.effects, effect{kind: write, target: link, to: tracee.File{Path: c.text(0)}})
}

// link counts as a write to the old name too: later writes to the new name reach that file unnamed.
func (c *Call) link(old, link tracee.File) {
	c.effects = append(c.effects, effect{kind: write, target: link, to: old}, effect{kind: write, target: old, incidental: true})
}

func (c *Call) linkAt() {
	flags := c.args[4] & unix.AT_EMPTY_PATH
	if c.args[4]&unix.AT_SYMLINK_FOLLOW == 0 {
		flags |= unix.AT_SYMLINK_NOFOLLOW
	}
	c.link(c.pathAt(flags), c.path(2, 3, entry))
}

func (c *Call) rename(from, to tracee.File, flags uint64) {
	c.effects = append(c.effects, effect{kind: event.FileRename, target: from, to: to})
	switch {
	case flags&unix.RENAME_EXCHANGE != 0:
		c.effects = append(c.effects, effect{kind: event.FileRename, target: to, to: from, incidental: true})
	case to.Exists && to.Path != from.Path:
		// An intent to move one file does not explain the loss of another's content.
		c.effects = append(c.effects, effect{kind: write, target: to, incidental: true})
	}
}
