//go:build linux && (amd64 || arm64)

package calls

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/observer/tracee"
)

// The kernel's sizes and limits.
const (
	maxAddressSize   = 128
	maxMessages      = 1024
	messageEntrySize = 64
	// shortInet6Size is an IPv6 address without its scope.
	shortInet6Size = 24
)

const unixPrefix = "unix:"

// address is a sockaddr.
type address []byte

func (a address) family() uint16 { return binary.NativeEndian.Uint16(a) }

// socketPath returns the path of a Unix socket that has one.
func (a address) socketPath() string {
	if len(a) < 2 || a.family() != unix.AF_UNIX {
		return ""
	}
	path, _, _ := strings.Cut(string(a[2:]), "\x00")
	return path
}

func (a address) String() string {
	withPort := func(host netip.Addr) string {
		return netip.AddrPortFrom(host, binary.BigEndian.Uint16(a[2:])).String()
	}
	switch family := a.family(); {
	// A datagram for AF_UNSPEC goes out as if for AF_INET.
	case (family == unix.AF_INET || family == unix.AF_UNSPEC) && len(a) >= unix.SizeofSockaddrInet4:
		return withPort(netip.AddrFrom4([4]byte(a[4:])))
	case family == unix.AF_INET6 && len(a) >= shortInet6Size:
		host := netip.AddrFrom16([16]byte(a[8:])).Unmap()
		if len(a) >= unix.SizeofSockaddrInet6 && host.IsLinkLocalUnicast() {
			host = host.WithZone(strconv.FormatUint(uint64(binary.NativeEndian.Uint32(a[shortInet6Size:])), 10))
		}
		return withPort(host)
	case family == unix.AF_UNIX && len(a) > 2:
		return unixPrefix + "@" + string(a[3:])
	default:
		return fmt.Sprintf("family-%d:%x", family, []byte(a[2:]))
	}
}

// address returns nil where the call gives none.
func (c *Call) address(pointer, length uint64) address {
	size := min(int32(length), maxAddressSize)
	if pointer == 0 || size < 2 {
		return nil
	}
	raw := make(address, size)
	if err := c.thread.Read(pointer, raw); err != nil {
		c.note(err)
		return nil
	}
	return raw
}

func (c *Call) reach(peer address, message int) {
	// Netlink is how the C library asks the kernel about its own interfaces.
	if peer == nil || peer.family() == unix.AF_NETLINK {
		return
	}
	target := tracee.File{Path: peer.String(), Exists: true}
	if path := peer.socketPath(); path != "" {
		target = c.resolve(tracee.Lookup{Dir: unix.AT_FDCWD, Path: path})
		target.Path = unixPrefix + target.Path
	}
	c.effects = append(c.effects, effect{kind: event.NetworkConnect, target: target, message: message})
}

func (c *Call) connect() {
	// AF_UNSPEC ends a connection.
	if peer := c.address(c.args[1], c.args[2]); peer != nil && peer.family() != unix.AF_UNSPEC {
		c.reach(peer, 0)
	}
}

func (c *Call) send(pointer, length uint64, message int) {
	c.reach(c.address(pointer, length), message)
}

func (c *Call) sendMessage(header uint64, message int) {
	name := c.words(header, 2)
	c.send(name[0], name[1], message)
}

func (c *Call) sendMessages() {
	for i := range min(int(uint32(c.args[2])), maxMessages) {
		if c.sendMessage(c.args[1]+uint64(i)*messageEntrySize, i+1); c.unreadable != nil {
			return
		}
	}
}

// bind creates a file if it gives a Unix socket a path.
func (c *Call) bind() {
	if path := c.address(c.args[1], c.args[2]).socketPath(); path != "" {
		c.add(write, c.resolve(tracee.Lookup{Dir: unix.AT_FDCWD, Path: path, Last: entry}))
	}
}
