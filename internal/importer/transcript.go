package importer

import (
	"context"
	"iter"

	"github.com/docket-ledger/docket/internal/rawjson"
)

// transcript is what becomes one run, or the rest of one.
type transcript struct {
	family family
	// format names it in the run's opening.
	format func() string
	// id is the source's own name for it, if it has one, and within that of the transcript that holds it.
	id, within string

	// fields are what it says about itself. With its items they are its identity.
	fields members
	items  iter.Seq[item]
	// closing is what it says about itself for now, and replaces when it grows.
	closing   members
	newReader func() reader

	// fits says that no part of it can be past the payload limit.
	fits bool
	// unread says that it is no conversation, but one item with a problem.
	unread bool
	// trace, if set, stands in the place of its fields and items.
	trace *trace
}

// upTo returns the transcript with its first items only. They end early if the context does.
func (t transcript) upTo(ctx context.Context, count uint64) transcript {
	all := until(ctx, t.items)
	t.items = func(yield func(item) bool) {
		number := uint64(0)
		for it := range all {
			if number++; number > count || !yield(it) {
				return
			}
		}
	}
	return t
}

// reader turns the next item of a transcript into events.
type reader func(c *converter, v rawjson.Value)

func named(format string) func() string { return func() string { return format } }

// stateless is for a reader that keeps nothing from one item to the next.
func stateless(read reader) func() reader { return func() reader { return read } }

// members is a selection from an object.
type members struct {
	of     rawjson.Value
	wanted func(key, value rawjson.Value) bool
	// closes says that they go into one event, however large.
	closes bool
}

func (m members) all() iter.Seq2[rawjson.Value, rawjson.Value] {
	return func(yield func(key, value rawjson.Value) bool) {
		for key, value := range m.of.Members() {
			if m.wanted(key, value) && !yield(key, value) {
				return
			}
		}
	}
}

// sourceRecordSize is where a record's fields go on in another event.
const sourceRecordSize = 1 << 20

// objects yields the members as JSON objects, each key and value as it was written.
func (m members) objects() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var object []byte
		for key, value := range m.all() {
			if object != nil && !m.closes && int64(len(object))+key.Size()+value.Size() > sourceRecordSize {
				if !yield(object) {
					return
				}
				object = nil
			}
			object = rawjson.AppendMember(object, key.Bytes(), value.Bytes())
		}
		if object != nil {
			yield(object)
		}
	}
}

func (m members) digest() rawjson.Digest {
	var pairs [][2]rawjson.Digest
	for key, value := range m.all() {
		pairs = append(pairs, [2]rawjson.Digest{key.Digest(), value.Digest()})
	}
	return rawjson.DigestMembers(pairs)
}

// stray keeps a record that belongs to no run. Without a problem of its own, it is not what was expected.
func stray(it item, expected string) transcript {
	if it.problem == nil {
		it = unusable(it.Value, expected)
	}
	return transcript{format: named("unknown"), items: one(it), newReader: stateless(nil), fits: fits(it.Value), unread: true}
}
