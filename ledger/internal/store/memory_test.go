package store

import (
	"runtime"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestALargeAppendLeavesNoCopyInMemory(t *testing.T) {
	dir := t.TempDir()
	check(t, Create(vfs.Default, dir, []byte("secret")))
	s, err := Open(vfs.Default, dir, false)
	check(t, err)
	defer s.Close()
	s.LimitCache(minCacheSize)
	check(t, s.StartWriting())
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // pools keep what they hold for one round
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const size = 3 * minCacheSize
	before := live()
	for range 3 {
		commitPayload(t, s, size)
		s.FlushIfLarge(size)
		if kept := live() - before; kept >= size {
			t.Errorf("%d MiB are kept", kept>>20)
		}
	}
}
