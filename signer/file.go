package signer

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/crypto/ssh"
)

const maxKeyFileSize = 64 << 10

// ErrPassphrase marks a key file whose passphrase is missing or wrong.
var ErrPassphrase = errors.New("the passphrase is missing or wrong")

// Save writes a new key file durably, encrypted if passphrase is not empty. It never replaces a file.
func Save(path string, key crypto.Signer, passphrase []byte) error {
	if err := checkKey(key); err != nil {
		return err
	}
	var block *pem.Block
	var err error
	if len(passphrase) == 0 {
		block, err = ssh.MarshalPrivateKey(key, "")
	} else {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(key, "", passphrase)
	}
	if err != nil {
		return fmt.Errorf("encoding the key: %w", err)
	}
	// The file gets its name only once it is whole, so that a crash leaves no stump
	// that could never be replaced. Unlike a rename, a link replaces nothing.
	draft := filepath.Join(filepath.Dir(path), ".key-"+rand.Text())
	if err := writeNew(draft, block); err != nil {
		return fmt.Errorf("writing the key file %s: %w", path, err)
	}
	if os.Link(draft, path) != nil {
		// The name is taken, which this reports, or the file system has no links.
		err = writeNew(path, block)
	}
	return errors.Join(err, os.Remove(draft), syncFolder(filepath.Dir(path)))
}

func writeNew(path string, block *pem.Block) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(pem.Encode(file, block), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Load reads a key file. It calls passphrase, which may be nil, only if the file is encrypted.
func Load(path string, passphrase func() ([]byte, error)) (crypto.Signer, error) {
	data, err := readPrivate(path)
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParseRawPrivateKey(data)
	if _, encrypted := errors.AsType[*ssh.PassphraseMissingError](err); encrypted {
		key, err = decrypt(data, passphrase)
	}
	if err != nil {
		return nil, fmt.Errorf("the key file %s: %w", path, err)
	}
	switch key := key.(type) {
	case *ed25519.PrivateKey:
		return *key, nil
	case crypto.Signer:
		return key, nil
	}
	return nil, fmt.Errorf("the key file %s holds a kind of key that cannot be used", path)
}

func readPrivate(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 && runtime.GOOS != "windows" {
		return nil, fmt.Errorf("the key file %s has mode %04o, which lets others use it; set it to 0600", path, mode)
	}
	return io.ReadAll(io.LimitReader(file, maxKeyFileSize))
}

func decrypt(data []byte, passphrase func() ([]byte, error)) (any, error) {
	if passphrase == nil {
		return nil, ErrPassphrase
	}
	secret, err := passphrase()
	if err != nil {
		return nil, err
	}
	key, err := ssh.ParseRawPrivateKeyWithPassphrase(data, secret)
	if len(secret) == 0 || errors.Is(err, x509.IncorrectPasswordError) {
		return nil, ErrPassphrase
	}
	return key, err
}
