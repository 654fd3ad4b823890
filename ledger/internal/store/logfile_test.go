package store

import (
	"bytes"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// logsOf returns a store's files, after commits of which one is large. With 500 entries, the WAL has two blocks.
func logsOf(t *testing.T, large int, closed bool) map[string][]byte {
	files := vfs.NewMem()
	s := created(t, files)
	for _, n := range []int{1, 2, large, 1, 1, 1, 1, 1} {
		check(t, grow(s, n))
	}
	if closed {
		check(t, s.Close())
	}
	names, err := files.List(folder)
	check(t, err)
	logs := map[string][]byte{}
	for _, is := range []func(string) bool{isWAL, isManifest} {
		name := slices.Max(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !is(name) }))
		file, err := files.Open(files.PathJoin(folder, name))
		check(t, err)
		logs[name], err = readWhole(file)
		check(t, err)
	}
	return logs
}

func TestEachFlippedBitOfAWALOrAManifestIsCorrected(t *testing.T) {
	for name, sound := range logsOf(t, 500, true) {
		if correctLog(name, bytes.Clone(sound)) {
			t.Fatalf("%s is corrected though it is sound", name)
		}
		end := len(sound)
		if isWAL(name) {
			end -= len(walTrailer(0))
		}
		for bit := range 8 * end {
			// Every bit near the ends of the file and of its blocks, and some of the others.
			if at := bit / 8; at%logBlock > 40 && at < end-40 && bit%1009 != 0 {
				continue
			}
			content := bytes.Clone(sound)
			content[bit/8] ^= 1 << (bit % 8)
			if !correctLog(name, content) || !bytes.Equal(content, sound) {
				t.Fatalf("bit %d of the %d bytes of %s is not corrected", bit, len(sound), name)
			}
		}
	}
}

func TestAWriteThatMayBeTornIsLeftToPebble(t *testing.T) {
	for name, content := range logsOf(t, 500, false) {
		if !isWAL(name) {
			continue
		}
		content[len(content)-1] ^= 1
		torn := bytes.Clone(content)
		if correctLog(name, content) || !bytes.Equal(content, torn) {
			t.Error("the last write is corrected")
		}
		if content[walHeader] ^= 1; !correctLog(name, content) || !bytes.Equal(content, torn) {
			t.Error("the first write is not corrected")
		}
	}
}

func TestAWALThatIsTornAnywhereHasNoLostChunk(t *testing.T) {
	for name, sound := range logsOf(t, 500, false) {
		for at := 0; isWAL(name) && at < len(sound); at += 97 {
			if hasLostChunk(name, sound[:at]) || hasLostChunk(name, append(sound[:at:at], make([]byte, len(sound)-at)...)) {
				t.Fatalf("a WAL that is torn at byte %d is taken for damaged", at)
			}
		}
	}
}

func TestDamageInALargeRecordOfAnOpenWALIsCorrectedOrNoticed(t *testing.T) {
	for name, sound := range logsOf(t, 2000, false) {
		for at := logBlock / 2; isWAL(name) && at < len(sound)/logBlock*logBlock; at += logBlock / 2 {
			content := bytes.Clone(sound)
			if content[at+30] ^= 1; !correctLog(name, content) || !bytes.Equal(content, sound) {
				t.Errorf("a bit at byte %d of %d is not corrected", at+30, len(sound))
			}
			if clear(content[at : at+512]); !hasLostChunk(name, content) {
				t.Errorf("a lost sector at byte %d of %d is taken for a torn write", at, len(sound))
			}
		}
	}
}
