package event

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

type wireLeaf struct {
	_        struct{} `cbor:",toarray"`
	Run      uint64
	Envelope Hash
}

// agreesWithTheLibrary checks that both ways of reading give the same event or leaf, or both refuse.
func agreesWithTheLibrary(t *testing.T, data []byte) {
	t.Helper()
	quick, quickErr := Decode(data)
	slow, slowErr := decodeAny(data)
	if len(data) <= MaxEnvelopeSize && ((quickErr == nil) != (slowErr == nil) || !reflect.DeepEqual(quick, slow)) {
		t.Fatalf("%x is %+v, %v; the library reads %+v, %v", data, quick, quickErr, slow, slowErr)
	}
	var want wireLeaf
	accepted := UnmarshalCBOR(data, &want) == nil && want.Run <= MaxInteger
	if leaf, err := DecodeLeaf(data); accepted != (err == nil) || accepted && leaf != (Leaf{want.Run, want.Envelope}) {
		t.Fatalf("%x is the leaf %+v, %v; the library reads %+v", data, leaf, err, want)
	}
}

func framedSamples() (samples [][]byte) {
	random := rand.NewChaCha8([32]byte{2})
	for _, n := range []uint64{0, 23, 24, 255, 256, 65535, 65536, 1<<32 - 1, 1 << 32, MaxInteger} {
		samples = append(samples, Leaf{Run: n, Envelope: Hash{1}}.Encode())
		for _, draft := range []Draft{{Body: ToolResult{Call: n, Status: StatusOK}, Payload: []byte{}}, {Body: RunResumed{}, SourceTime: noon}} {
			samples = append(samples, must(Head{Events: n}.Next(draft, noon, random)).Envelope)
		}
	}
	// Its attributes end like the head of a commitment, where a salt follows.
	misleading := Dispatch{Token: append([]byte{0x58, 0x20}, make([]byte, 15)...)}
	return append(samples, must(first(Draft{Body: misleading})).Envelope)
}

func TestFramesAreReadAsTheLibraryReadsThem(t *testing.T) {
	for _, sample := range framedSamples() {
		if errOf(decodeAny(sample)) != nil && UnmarshalCBOR(sample, &wireLeaf{}) != nil {
			t.Fatalf("the library refuses %x", sample)
		}
		agreesWithTheLibrary(t, sample)
		for i, b := range sample {
			agreesWithTheLibrary(t, sample[:i])
			for _, other := range []byte{0, b + 1, b - 1, b ^ 0x20, b ^ 0x80, cborNull, cborFalse} {
				agreesWithTheLibrary(t, slices.Concat(sample[:i], []byte{other}, sample[i+1:]))
			}
			// The same head in a longer form.
			if size := b & 31; size < 24 {
				agreesWithTheLibrary(t, slices.Concat(sample[:i], []byte{b&^31 | 24, size}, sample[i+1:]))
			} else if size < 27 {
				agreesWithTheLibrary(t, slices.Concat(sample[:i], []byte{b + 1}, bytes.Repeat([]byte{0}, 1<<(size-24)), sample[i+1:]))
			}
		}
	}
}

func FuzzFrames(f *testing.F) {
	for _, sample := range framedSamples() {
		f.Add(sample)
	}
	f.Fuzz(agreesWithTheLibrary)
}
