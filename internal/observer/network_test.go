//go:build linux && (amd64 || arm64)

package observer

import (
	"encoding/binary"
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

func init() { maps.Copy(scenarios, networkScenarios) }

// listen returns the raw address of a new socket on a loopback address.
func listen(family, kind int, loopback unix.Sockaddr) []byte {
	fd, err := unix.Socket(family, kind, 0)
	need(err)
	need(unix.Bind(fd, loopback))
	if kind == unix.SOCK_STREAM {
		must(unix.Listen(fd, 8))
	}
	address, size := make([]byte, 128), []byte{128, 0, 0, 0}
	call(unix.SYS_GETSOCKNAME, fd, address, size)
	return address[:binary.NativeEndian.Uint32(size)]
}

func socket(family, kind int) int { return call(unix.SYS_SOCKET, family, kind, 0) }

func loopback(last byte) unix.Sockaddr { return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, last}} }

// message returns an empty mmsghdr, whose start is a msghdr.
func message(to []byte) []uintptr {
	return []uintptr{addressOf(&to[0]), uintptr(len(to)), 0, 0, 0, 0, 0, 0}
}

var networkScenarios = map[string]scenario{
	"connections": {act: func() {
		server := listen(unix.AF_INET, unix.SOCK_STREAM, loopback(1))
		call(unix.SYS_CONNECT, socket(unix.AF_INET, unix.SOCK_STREAM), server, len(server))
		attempt(unix.SYS_CONNECT, socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK), server, len(server))
		attempt(unix.SYS_CONNECT, open("a", 0), append(server[:2:2], 1, 2, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0), 16)
	}, want: lines("connect 127.0.0.1:…; connect 127.0.0.1:…; connect 127.0.0.1:258 failed")},
	"IPv6": {act: func() {
		server := listen(unix.AF_INET6, unix.SOCK_STREAM, &unix.SockaddrInet6{Addr: [16]byte{15: 1}})
		call(unix.SYS_CONNECT, socket(unix.AF_INET6, unix.SOCK_STREAM), server, 24)
		mapped := listen(unix.AF_INET6, unix.SOCK_STREAM, &unix.SockaddrInet6{Addr: [16]byte{10: 255, 255, 127, 0, 0, 1}})
		call(unix.SYS_CONNECT, socket(unix.AF_INET6, unix.SOCK_STREAM), mapped, len(mapped))
	}, want: lines("connect [::1]:…; connect 127.0.0.1:…")},
	"datagrams": {act: func() {
		one, two := listen(unix.AF_INET, unix.SOCK_DGRAM, loopback(1)), listen(unix.AF_INET, unix.SOCK_DGRAM, loopback(2))
		fd := socket(unix.AF_INET, unix.SOCK_DGRAM)
		call(unix.SYS_SENDTO, fd, "x", 1, 0, one, len(one))
		call(unix.SYS_SENDMSG, fd, message(two), 0)
		// The third address is cut short, so the fourth message is never sent.
		call(unix.SYS_SENDMMSG, fd, slices.Concat(message(one), message(two), message(one[:4]), message(one)), 4, 0)
		two[0] = unix.AF_UNSPEC
		call(unix.SYS_SENDTO, fd, "x", 1, 0, two, len(two))
		call(unix.SYS_CONNECT, fd, one, len(one))
		call(unix.SYS_SENDTO, fd, "x", 1, 0, 0, 0)
		call(unix.SYS_SENDMSG, fd, make([]uintptr, 8), 0)
		call(unix.SYS_CONNECT, fd, two, len(two))
	}, want: lines("connect 127.0.0.1:…; connect 127.0.0.2:…; connect 127.0.0.1:…; connect 127.0.0.2:…; connect 127.0.0.2:…; connect 127.0.0.1:…")},
	"Unix sockets": {act: func() {
		named := listen(unix.AF_UNIX, unix.SOCK_STREAM, &unix.SockaddrUnix{Name: "ld/s"})
		call(unix.SYS_CONNECT, socket(unix.AF_UNIX, unix.SOCK_STREAM), named, len(named)-1)
		abstract := listen(unix.AF_UNIX, unix.SOCK_STREAM, &unix.SockaddrUnix{})
		call(unix.SYS_CONNECT, socket(unix.AF_UNIX, unix.SOCK_STREAM), abstract, len(abstract))
		attempt(unix.SYS_CONNECT, socket(unix.AF_UNIX, unix.SOCK_STREAM), "\x01\x00missing", 9)
	}, want: lines("write $/d/s; connect unix:$/d/s; connect unix:@…")},
}
