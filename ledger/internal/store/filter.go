package store

import "encoding/binary"

// A generation of the filter has 4 MiB, and is full at 16 bits a label, where one new key in 200 seems known.
const (
	filterWords  = 1 << 19
	filterLabels = 4 * filterWords
)

// filter is a Bloom filter of the labels that have left the tail since some index of the log. Nearly every
// idempotency key is new, and it says so without a read for any run that opened since then.
type filter struct{ newer, older generation }

type generation struct {
	words  []uint64 // nil until it has a label
	labels int
	// since is the first index whose labels it holds.
	since uint64
}

// newFilter returns a filter that is given the labels from that index on.
func newFilter(since uint64) filter {
	return filter{generation{since: since}, generation{since: since}}
}

// probe returns a label's bits, which all lie in one word. A label is a hash already.
func probe(label Label) (word int, bits uint64) {
	for _, b := range label[8:13] {
		bits |= 1 << (b % 64)
	}
	return int(binary.LittleEndian.Uint32(label[1:]) % filterWords), bits
}

// add takes the labels of the log from the last call's size up to this one.
func (f *filter) add(labels []placedLabel, size uint64) {
	if f.newer.words == nil && len(labels) > 0 {
		f.newer.words = make([]uint64, filterWords)
	}
	for _, placed := range labels {
		word, bits := probe(placed.label)
		f.newer.words[word] |= bits
	}
	if f.newer.labels += len(labels); f.newer.labels >= filterLabels {
		f.older, f.newer = f.newer, generation{since: size}
	}
}

// excludes reports whether it is certain that no entry from that index on has the label, the tail aside.
func (f *filter) excludes(since uint64, label Label) bool {
	word, bits := probe(label)
	mayHold := func(g generation) bool { return g.words != nil && g.words[word]&bits == bits }
	return since >= f.older.since && !mayHold(f.newer) && (since >= f.newer.since || !mayHold(f.older))
}
