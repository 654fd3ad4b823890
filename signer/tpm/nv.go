package tpm

import (
	"errors"
	"fmt"

	"github.com/google/go-tpm/tpm2"
)

// readIndex returns the content of an NV index, or nil if there is no such index or it was never written.
func (c *conn) readIndex(index tpm2.TPMHandle) (data []byte, err error) {
	const chunk = 512 // the least that a TPM must be able to return
	found, err := tpm2.NVReadPublic{NVIndex: index}.Execute(c)
	if errors.Is(err, tpm2.TPMRCHandle) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("the NV index %#08x: %w", index, err)
	}
	public, err := found.NVPublic.Contents()
	if err != nil || !public.Attributes.Written {
		return nil, err
	}
	named := tpm2.AuthHandle{Handle: index, Name: found.NVName, Auth: tpm2.PasswordAuth(nil)}
	// The owner's password is known to be empty. A wrong guess at the index's own would count towards a lockout.
	reader := named
	if public.Attributes.OwnerRead {
		reader = tpm2.AuthHandle{Handle: tpm2.TPMRHOwner, Auth: tpm2.PasswordAuth(nil)}
	}
	for offset := 0; offset < int(public.DataSize); offset += chunk {
		size := min(chunk, int(public.DataSize)-offset)
		read, err := tpm2.NVRead{AuthHandle: reader, NVIndex: named, Size: uint16(size), Offset: uint16(offset)}.Execute(c)
		if err != nil {
			return nil, fmt.Errorf("the NV index %#08x: %w", index, err)
		}
		data = append(data, read.Data.Buffer...)
	}
	return data, nil
}
