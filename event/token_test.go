package event

import (
	"bytes"
	"crypto/ed25519"
	"slices"
	"testing"
	"time"
)

var gate = ed25519.PublicKey(secret(1)[ed25519.SeedSize:])

func tokenFor(lifetime time.Duration) Token {
	return Token{Grant: Grant{Attempt: 1, Capabilities: []string{"pay"}}, Issued: noon.UnixMicro(), Expires: noon.Add(lifetime).UnixMicro()}
}

func TestATokenIsGoodOnlyForItsTimeAndUnderItsKey(t *testing.T) {
	const tick = time.Microsecond
	for _, c := range []struct {
		lifetime, at time.Duration
		key          byte
		good         bool
	}{
		{TokenLifetime, -ClockSkew, 1, true}, {TokenLifetime, -ClockSkew - tick, 1, false},
		{TokenLifetime, TokenLifetime + ClockSkew, 1, true}, {TokenLifetime, TokenLifetime + ClockSkew + tick, 1, false},
		{TokenLifetime + tick, 0, 1, false}, {-tick, 0, 1, false}, {TokenLifetime, 0, 2, false},
	} {
		token := tokenFor(c.lifetime)
		got, err := OpenToken(must(token.Sign(secret(c.key))), gate, noon.Add(c.at))
		if (err == nil) != c.good || got.Grant.Equal(token.Grant) != c.good {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestATokenHasTheSpecifiedBytesAndNoOthers(t *testing.T) {
	claims := must(MarshalCBOR(must(MarshalCBOR(tokenFor(time.Minute)))))
	frame := func(protected, unprotected string) []byte {
		signature := ed25519.Sign(secret(1), slices.Concat([]byte("\x84\x6aSignature1"), unhex(protected), []byte("\x4fdocket/token/v1"), claims))
		return slices.Concat(unhex("d284"+protected+unprotected), claims, unhex("5840"), signature)
	}
	signed := must(tokenFor(time.Minute).Sign(secret(1)))
	if want := frame("43a10127", "a0"); !bytes.Equal(signed, want) {
		t.Fatalf("got %x, want %x", signed, want)
	}
	others := [][]byte{frame("44a1013807", "a0"), frame("43a10127", "b800"), frame("43a10127", "a1044100"), signed[1:]}
	for i := range signed {
		others = append(others, signed[:i], slices.Replace(slices.Clone(signed), i, i+1, signed[i]^1))
	}
	for _, other := range others {
		if _, err := OpenToken(other, gate, noon); err == nil {
			t.Errorf("%x is accepted", other)
		}
	}
}

func FuzzToken(f *testing.F) {
	f.Add(must(tokenFor(time.Minute).Sign(secret(1))))
	f.Fuzz(func(t *testing.T, data []byte) {
		if token, err := OpenToken(data, gate, noon); err == nil && !bytes.Equal(must(token.Sign(secret(1))), data) {
			t.Fatalf("%x is accepted, and is not what the gate signs", data)
		}
	})
}
