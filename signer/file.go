package signer

import (
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/signer/internal/keyfile"
)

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
	return keyfile.Write(path, pem.EncodeToMemory(block))
}

// Load reads a key file. It calls passphrase, which may be nil, only if the file is encrypted.
func Load(path string, passphrase func() ([]byte, error)) (crypto.Signer, error) {
	data, err := keyfile.Read(path)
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
