package tpm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"time"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"
)

const (
	// socketPatience is how long an emulator may take for a command. A device's driver has its own limits.
	socketPatience  = 10 * time.Second
	headerSize      = 10
	maxResponseSize = 4096
)

// conn is one connection to a TPM, and what was loaded through it.
type conn struct {
	tpm    transport.TPMCloser
	held   []tpm2.TPMHandle
	broken error
}

func connected(path string, job func(*conn) error) error {
	tpm, err := dial(path)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrAway, err)
	}
	c := &conn{tpm: tpm}
	defer tpm.Close()
	defer func() { c.flush(slices.Clone(c.held)...) }()
	return job(c)
}

func dial(path string) (transport.TPMCloser, error) {
	info, err := os.Stat(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, cause.Err
	}
	switch {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSocket != 0:
		c, err := net.DialTimeout("unix", path, socketPatience)
		return socket{c}, err
	case info.Mode()&fs.ModeCharDevice != 0:
		device, err := os.OpenFile(path, os.O_RDWR, 0)
		return transport.FromReadWriteCloser(device), err
	}
	return nil, errors.New("it is neither a character device nor a socket")
}

// socket keeps one connection, because an emulator serves its clients one at a time and so needs no other lock.
type socket struct{ net.Conn }

func (s socket) Send(command []byte) ([]byte, error) {
	if err := s.SetDeadline(time.Now().Add(socketPatience)); err != nil {
		return nil, err
	}
	if _, err := s.Write(command); err != nil {
		return nil, err
	}
	return readResponse(s)
}

func readResponse(r io.Reader) ([]byte, error) {
	response := make([]byte, headerSize, maxResponseSize)
	if _, err := io.ReadFull(r, response); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(response[2:])
	if size < headerSize || size > maxResponseSize {
		return nil, errors.New("what answers there is not a TPM 2.0")
	}
	_, err := io.ReadFull(r, response[headerSize:size])
	return response[:size], err
}

// Send repeats a command that the TPM was too busy to begin.
func (c *conn) Send(command []byte) ([]byte, error) {
	for pause := time.Millisecond; c.broken == nil; pause *= 2 {
		response, err := c.tpm.Send(command)
		if err == nil && len(response) < headerSize {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			c.broken = fmt.Errorf("%w: %w", ErrAway, err)
			break
		}
		code := tpm2.TPMRC(binary.BigEndian.Uint32(response[6:]))
		if busy := code == tpm2.TPMRCRetry || code == tpm2.TPMRCYielded || code == tpm2.TPMRCTesting; !busy || pause > time.Second {
			return response, nil
		}
		time.Sleep(pause)
	}
	return nil, c.broken
}

// hold has an object flushed when the connection ends.
func (c *conn) hold(handle tpm2.TPMHandle, name []byte) tpm2.AuthHandle {
	c.held = append(c.held, handle)
	return tpm2.AuthHandle{Handle: handle, Name: tpm2.TPM2BName{Buffer: name}, Auth: tpm2.PasswordAuth(nil)}
}

func (c *conn) flush(handles ...tpm2.TPMHandle) {
	for _, handle := range handles {
		// What a lost connection leaves behind, sweep finds.
		_, _ = tpm2.FlushContext{FlushHandle: handle}.Execute(c)
		c.held = slices.DeleteFunc(c.held, func(h tpm2.TPMHandle) bool { return h == handle })
	}
}

// sweep flushes the loaded objects that have one of these names. Sessions have no names, and go all or none.
func (c *conn) sweep(sessions bool, names ...[]byte) {
	for _, handle := range c.loaded(tpm2.TPMHTTransient) {
		object, err := tpm2.ReadPublic{ObjectHandle: handle}.Execute(c)
		if err == nil && slices.ContainsFunc(names, func(name []byte) bool { return bytes.Equal(name, object.Name.Buffer) }) {
			c.flush(handle)
		}
	}
	if sessions {
		c.flush(c.loaded(tpm2.TPMHTHMACSession)...)
	}
}

func (c *conn) loaded(kind tpm2.TPMHT) []tpm2.TPMHandle {
	return c.handlesFrom(tpm2.TPMHandle(kind) << 24)
}

// handlesFrom returns in order the handles of one kind, from the first on.
func (c *conn) handlesFrom(first tpm2.TPMHandle) []tpm2.TPMHandle {
	list, err := tpm2.GetCapability{Capability: tpm2.TPMCapHandles, Property: uint32(first), PropertyCount: 64}.Execute(c)
	if err != nil {
		return nil
	}
	handles, err := list.CapabilityData.Data.Handles()
	if err != nil {
		return nil
	}
	return handles.Handle
}

// primary is a key that the TPM derives from a hierarchy's seed, the same each time.
type primary struct {
	tpm2.AuthHandle
	public tpm2.TPM2BPublic
}

func (c *conn) primary(hierarchy tpm2.TPMHandle, template tpm2.TPMTPublic) (primary, error) {
	made, err := tpm2.CreatePrimary{PrimaryHandle: hierarchy, InPublic: tpm2.New2B(template)}.Execute(c)
	if errors.Is(err, tpm2.TPMRCBadAuth) || errors.Is(err, tpm2.TPMRCAuthFail) {
		return primary{}, errors.New("the TPM's owner or endorsement hierarchy has a password, which is not supported")
	}
	if err != nil {
		return primary{}, err
	}
	return primary{c.hold(made.ObjectHandle, made.Name.Buffer), made.OutPublic}, nil
}

// session begins a policy session that lasts as long as the connection.
func (c *conn) session() (tpm2.Session, error) {
	session, _, err := tpm2.PolicySession(c, tpm2.TPMAlgSHA256, 16)
	if err == nil {
		c.hold(session.Handle(), nil)
	}
	return session, err
}
