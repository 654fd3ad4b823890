package main

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/docket-ledger/docket/verify"
)

// These benchmarks run Docket's side alone, for profiles.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func filledDocket(b *testing.B, events int) *docketLog {
	d := must((&bench{ctx: b.Context()}).newDocket(b.TempDir()))
	check(b, fill(d, lanes, 0, events))
	check(b, d.Close())
	check(b, d.reopen())
	b.Cleanup(func() { d.Close() })
	return d
}

func benchmarkWriters(b *testing.B, writers int) {
	d := filledDocket(b, lanes)
	b.ResetTimer()
	check(b, fill(d, writers, lanes, lanes+b.N))
}

func Benchmark1Writer(b *testing.B)     { benchmarkWriters(b, 1) }
func Benchmark64Writers(b *testing.B)   { benchmarkWriters(b, 64) }
func Benchmark1024Writers(b *testing.B) { benchmarkWriters(b, lanes) }

func benchmarkRead(b *testing.B, read func(*docketLog, entry) error) {
	d, random := filledDocket(b, fullScale.large/2), rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		check(b, read(d, entry(random.IntN(fullScale.large/2))))
	}
}

func BenchmarkProof(b *testing.B)              { benchmarkRead(b, (*docketLog).prove) }
func BenchmarkReplay(b *testing.B)             { benchmarkRead(b, (*docketLog).replay) }
func BenchmarkReplayWithPayloads(b *testing.B) { benchmarkRead(b, (*docketLog).replayWithPayloads) }

func BenchmarkVerification(b *testing.B) {
	all := must(exportAll(b.Context(), filledDocket(b, quickScale.large).Ledger, filepath.Join(b.TempDir(), "all")))
	for b.Loop() {
		must(all.verification(verify.NotJudged)())
	}
}

func BenchmarkGovernedVerification(b *testing.B) {
	all := must((&bench{scale: quickScale, ctx: b.Context()}).exportGoverned(b.TempDir()))
	for b.Loop() {
		must(all.verification(verify.LawfulAsDeclared)())
	}
}

func BenchmarkCall(b *testing.B) {
	eng := must(newEngine(b.TempDir()))
	defer eng.Close()
	run, governed := must(eng.Start(b.Context(), "run")), &bench{ctx: b.Context()}
	for i := 0; b.Loop(); i++ {
		check(b, governed.refund(run, entry(i)))
	}
}
