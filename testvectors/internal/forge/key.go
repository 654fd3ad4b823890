// Package forge builds logs and evidence as an operator who holds the signing
// key, honest or not. Keys, clock and salts are fixed, so its output is too.
//
// It refuses nothing that a verifier should catch. It panics where a case is
// written wrongly, and is for tests only.
package forge

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/docket-ledger/docket/verify"
)

// Must returns value, and panics if there is an error.
func Must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// Secret returns the Ed25519 key that a seed stands for.
func Secret(seed string) ed25519.PrivateKey {
	sum := sha256.Sum256([]byte(seed))
	return ed25519.NewKeyFromSeed(sum[:])
}

// Person returns the key with which the person of that name signs rulings.
func Person(name string) ssh.Signer { return Must(ssh.NewSignerFromKey(Secret(name))) }

// Key signs checkpoints.
type Key struct {
	Name string
	// Verifier is the public key as a trust file has it.
	Verifier string
	// Signer is set for a log key.
	Signer crypto.Signer
	sign   func(text []byte) []byte
}

// steady signs as RFC 6979 says, whatever randomness it is offered.
type steady struct{ *ecdsa.PrivateKey }

func steadyKey(seed string) steady {
	return steady{Must(ecdsa.ParseRawPrivateKey(elliptic.P256(), Secret(seed).Seed()))}
}

func (s steady) Sign(_ io.Reader, digest []byte, _ crypto.SignerOpts) ([]byte, error) {
	return s.PrivateKey.Sign(nil, digest, crypto.SHA256)
}

func (s steady) signMessage(message []byte) []byte {
	digest := sha256.Sum256(message)
	return Must(s.Sign(nil, digest[:], nil))
}

// Ed25519Key returns a log key.
func Ed25519Key(name, seed string) Key {
	secret := Secret(seed)
	return Key{name, Must(verify.FormatKey(name, secret.Public())), secret, func(text []byte) []byte { return ed25519.Sign(secret, text) }}
}

// ECDSAKey returns a P-256 log key that signs as RFC 6979 says.
func ECDSAKey(name, seed string) Key {
	secret := steadyKey(seed)
	return Key{name, Must(verify.FormatKey(name, secret.Public())), secret, secret.signMessage}
}

// WitnessKey returns a key that makes C2SP cosignatures.
func WitnessKey(name string) Key {
	secret := Secret(name)
	public := append([]byte{0x04}, secret[ed25519.SeedSize:]...)
	id := sha256.Sum256(append([]byte(name+"\n"), public...))
	return Key{name, fmt.Sprintf("%s+%x+%s", name, id[:4], base64.StdEncoding.EncodeToString(public)), nil, func(text []byte) []byte {
		signature := ed25519.Sign(secret, fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", epoch.Unix(), text))
		return append(binary.BigEndian.AppendUint64(nil, uint64(epoch.Unix())), signature...)
	}}
}

// Line returns the key's signature line for a text.
func (k Key) Line(text string) string {
	id := Must(hex.DecodeString(strings.Split(k.Verifier, "+")[1]))
	return fmt.Sprintf("— %s %s\n", k.Name, base64.StdEncoding.EncodeToString(append(id, k.sign([]byte(text))...)))
}

// Note returns a text with the signatures of the keys.
func Note(text string, keys ...Key) []byte {
	note := []byte(text + "\n")
	for _, key := range keys {
		note = append(note, key.Line(text)...)
	}
	return note
}
