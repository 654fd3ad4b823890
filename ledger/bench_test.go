package ledger

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

var typicalEvent = says(strings.Repeat(`{"role":"user","content":"hello, world"}`, 10))

func benchmarkAppend(b *testing.B, writers, batchSize int) {
	l := createIn(b, b.TempDir(), Setup{}, Options{})
	batch := Batch{Events: slices.Repeat(typicalEvent, batchSize)}
	runs := make([]uint64, writers)
	for i := range runs {
		runs[i] = start(b, l, "")
	}
	var done atomic.Int64
	b.ResetTimer()
	together(writers, func(i int) {
		for done.Add(1) <= int64(b.N) {
			if _, err := l.Append(b.Context(), runs[i], batch); err != nil {
				b.Error(err)
				return
			}
		}
	})
	b.ReportMetric(float64(b.N*batchSize)/b.Elapsed().Seconds(), "events/s")
}

func BenchmarkOneWriter(b *testing.B)     { benchmarkAppend(b, 1, 1) }
func Benchmark64Writers(b *testing.B)     { benchmarkAppend(b, 64, 1) }
func BenchmarkBatchesOf1000(b *testing.B) { benchmarkAppend(b, 1, 1000) }

func BenchmarkReceipt(b *testing.B) {
	const events = 16000
	l := createIn(b, b.TempDir(), Setup{}, Options{})
	run := start(b, l, "", slices.Repeat(typicalEvent, events)...)
	checkpointOf(b, l)
	random := rand.New(rand.NewPCG(1, 0))
	for b.Loop() {
		check(b, errorOf(l.Receipt(b.Context(), run, random.Uint64N(events))))
	}
}
