package ledger

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/verify"
)

var flips = flag.Int("flips", 3, "how many bits of each file of a store are flipped, one at a time")

const crowd = 200

// crowded returns a closed ledger with that many sealed runs of three events, whose tables have many blocks. A hold
// and one more run follow, each in tables of its own. Run n is called "rn", and opens at index 3n+1.
func crowded(t *testing.T) *disk {
	d := newDisk()
	l := createOn(t, d)
	for n := range crowd {
		start(t, l, fmt.Sprint("r", n), event.Draft{Body: event.Unparsed{}, Payload: noise(uint64(n), 100)}, seal)
	}
	l = reopen(t, l, d)
	check(t, l.Hold(t.Context(), 1, "a case"))
	l = reopen(t, l, d)
	start(t, l, "newest")
	check(t, reopen(t, l, d).Close())
	return d
}

type table struct {
	path  string
	space byte
	// first is the first number in its smallest key, if that has one.
	first uint64
}

func tablesOf(t *testing.T, d *disk) (tables []table) {
	db, err := pebble.Open(home+"/store", &pebble.Options{FS: d.afterKill(), ReadOnly: true, Logger: quiet{pebble.DefaultLogger}})
	check(t, err)
	defer db.Close()
	for _, info := range slices.Concat(must(db.SSTables())...) {
		key := append(slices.Clone(info.Smallest.UserKey), make([]byte, 8)...)
		tables = append(tables, table{home + "/store/" + info.BackingSSTNum.String() + ".sst", key[0], binary.BigEndian.Uint64(key[1:])})
	}
	slices.SortFunc(tables, func(a, b table) int { return cmp.Or(cmp.Compare(a.space, b.space), cmp.Compare(a.first, b.first)) })
	return tables
}

// largest returns the path of a key space's largest table.
func largest(t *testing.T, d *disk, space byte) (path string) {
	size := 0
	for _, table := range tablesOf(t, d) {
		if content := must(fileOf(d, table.path)); table.space == space && len(content) > size {
			path, size = table.path, len(content)
		}
	}
	return path
}

func mangled(t *testing.T, base *disk, path string, mangle func([]byte) []byte) *disk {
	d := base.afterKill()
	content := mangle(must(fileOf(d, path)))
	if check(t, d.Remove(path)); content != nil {
		check(t, replaceFile(d, path, content))
	}
	return d
}

// overwritten changes eight bytes, counted from the end if the offset is negative.
func overwritten(offset int) func([]byte) []byte {
	return func(content []byte) []byte {
		at := (offset + len(content)) % len(content)
		for i := range content[at:min(at+8, len(content))] {
			content[at+i] ^= 0x5a
		}
		return content
	}
}

// salvagedFrom returns a verified salvage, and checks that it has all the runs that it claims.
func salvagedFrom(t *testing.T, l *local, compact bool) Exported {
	t.Helper()
	capsule, exported := capsuleOf(t, l, Selection{Salvage: true, Compact: compact})
	result := verified(t, l, capsule, verify.Options{AllowCompact: compact})
	equal(t, "the verified runs", uint64(len(result.Runs)), exported.Runs)
	equal(t, "the claim", result.Scope, verify.ScopeRuns)
	return exported
}

func TestDamageAnywhereInATableLosesOnlyWhatWasThere(t *testing.T) {
	base := crowded(t)
	harms := map[string]func([]byte) []byte{
		"first block": overwritten(20), "footer": overwritten(-10), "meta index": overwritten(-90), "properties": overwritten(-300),
		"cut short": func(content []byte) []byte { return content[:len(content)*9/10] },
	}
	for i, table := range tablesOf(t, base) {
		for name, harm := range harms {
			if testing.Short() && (i+len(name))%4 != 0 {
				continue
			}
			t.Run(fmt.Sprintf("%c from %d, %s", table.space, table.first, name), func(t *testing.T) {
				t.Parallel()
				d := mangled(t, base, table.path, harm)
				l := openIn(t, home, readOnlyOn(d))
				capsule, _ := capsuleOf(t, l, Selection{Runs: []uint64{must(l.RunNamed("r100"))}})
				equal(t, "the proved run", verified(t, l, capsule, verify.Options{}).Runs[0].Name, "r100")
				// A block has the envelopes of some twenty runs.
				if x := salvagedFrom(t, l, false); x.Runs < crowd*3/4 || table.space != 'e' && x.Runs != crowd+1 {
					t.Errorf("the salvage is %+v", x)
				}
			})
		}
	}
}

func TestALostTableOfDerivedRecordsOrOfTheNewestEventLosesNoOtherRun(t *testing.T) {
	base := crowded(t)
	for _, table := range tablesOf(t, base) {
		if table.path == largest(t, base, 'e') || table.path == largest(t, base, 'p') {
			continue
		}
		t.Run(fmt.Sprintf("%c from %d", table.space, table.first), func(t *testing.T) {
			t.Parallel()
			d := mangled(t, base, table.path, drop)
			l := openIn(t, home, readOnlyOn(d))
			wantError(t, must(l.Check(t.Context())).Err(), ErrCorrupt)
			run, err := l.RunNamed("r7")
			check(t, err)
			equal(t, "the run's id", run, 22)
			if x := salvagedFrom(t, l, false); x.Runs < crowd || x.Runs+x.LostEvents != crowd+1 {
				t.Errorf("the salvage is %+v", x)
			}
			check(t, l.Close())
			if checked, err := Rebuild(t.Context(), home, readOnlyOn(d)); err == nil {
				check(t, checked.Err())
				equal(t, "the holds after a rebuild", fmt.Sprint(openIn(t, home, on(d)).Holds()), "[1]")
				return
			}
			heir := createIn(t, heirHome, Setup{Succeeds: home}, on(d))
			s := must(heir.Event(event.LedgerRun, 0)).Body.(event.LedgerCreated).Succeeds
			equal(t, "the signed and the kept events", fmt.Sprint(s.Signed, s.Kept), "603 602")
		})
	}
}

// released returns the ledger that version 1 wrote, without its mirror.
func released(t *testing.T) *disk {
	d := newDisk()
	for _, folder := range []string{"/store", "/guard", "/keys"} {
		check(t, errorOf(vfs.Clone(vfs.Default, d, "../frozen/v1/ledger"+folder, home+folder, vfs.CloneSync)))
	}
	config := string(must(os.ReadFile("../frozen/v1/ledger/config.yaml")))
	check(t, replaceFile(d, home+"/config.yaml", []byte(regexp.MustCompile(`(?m)^mirror:.*\n( .*\n)*`).ReplaceAllString(config, ""))))
	check(t, d.Remove(home+"/guard/mirror"))
	return d
}

func TestOneFlippedBitInAnyFileLosesNothing(t *testing.T) {
	current, _ := specimen(t)
	l := openIn(t, home, on(current))
	start(t, l, "in the WAL", event.Draft{Body: event.Unparsed{}, Payload: noise(1, 40_000)}, seal)
	check(t, l.Close())
	for name, base := range map[string]*disk{"current": current, "released": released(t)} {
		l := openIn(t, home, readOnlyOn(base.afterKill()))
		whole, _ := capsuleOf(t, l, Selection{All: true})
		random := rand.New(rand.NewPCG(1, 1))
		for _, file := range slices.Sorted(slices.Values(must(base.List(home + "/store")))) {
			path := home + "/store/" + file
			size := len(must(fileOf(base, path)))
			for i := 0; i < *flips && size > 0; i++ {
				// A table has data at its start, and its index and footer at its end.
				bit := random.IntN(8 * min(size, []int{size, 100, 100}[i%3]))
				if i%3 == 2 {
					bit = 8*size - 1 - bit
				}
				if testing.Short() && random.IntN(5) > 0 {
					continue
				}
				t.Run(fmt.Sprint(name, " ", file, " bit ", bit), func(t *testing.T) {
					t.Parallel()
					d := base.afterKill()
					flipBit(t, d, path, bit)
					wantNothingLost(t, d, file, whole)
				})
			}
		}
	}
}

// wantNothingLost demands the same capsule as before, and that damage to a file is named, stops writers, and is mended.
func wantNothingLost(t *testing.T, d *disk, file string, whole []byte) {
	wantWhole := func() (Checked, error) {
		l := openIn(t, home, readOnlyOn(d))
		defer l.Close()
		capsule, _ := capsuleOf(t, l, Selection{All: true})
		equal(t, "whether the capsule is the same", bytes.Equal(capsule, whole), true)
		return l.Check(t.Context())
	}
	checked := must(wantWhole())
	// Only a table is in use to its last byte.
	if checked.Err() == nil && !strings.HasSuffix(file, ".sst") {
		return
	}
	wantMessage(t, checked.Err(), file)
	wantError(t, errorOf(openLocal(home, on(d))), ErrCorrupt)
	check(t, errorOf(Rebuild(t.Context(), home, readOnlyOn(d))))
	check(t, must(wantWhole()).Err())
}

func TestDamageInTheLastBlockOfAWALDoesNotPassForATornWrite(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	start(t, l, "kept", seal)
	checkpointOf(t, l)
	start(t, l, "lost", says("acknowledged words")...)
	for range 5 {
		start(t, l, "", seal)
	}
	d = d.afterKill()
	wal := slices.Max(slices.DeleteFunc(must(d.List(home+"/store")), func(name string) bool { return !strings.HasSuffix(name, ".log") }))
	d = mangled(t, d, home+"/store/"+wal, func(content []byte) []byte {
		return overwritten(bytes.Index(content, []byte("acknowledged words")))(content)
	})
	wantError(t, errorOf(openLocal(home, on(d))), ErrCorrupt)
	l = openIn(t, home, readOnlyOn(d))
	wantError(t, l.Status().Fault, ErrCorrupt)
	wantMessage(t, l.Status().Fault, wal)
	wantError(t, must(l.Check(t.Context())).Err(), ErrCorrupt)
	check(t, errorOf(l.RunNamed("kept")))
}

func TestAWriterThatMeetsDamageTakesNoMoreAppends(t *testing.T) {
	for name, meet := range map[string]func(*local) error{
		"in a read":  func(l *local) error { return firstError(l.Events(1, Read{})) },
		"in a check": func(l *local) error { return must(l.Check(t.Context())).Err() },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDisk()
			l := createOn(t, d)
			start(t, l, "large", event.Draft{Body: event.Unparsed{}, Payload: noise(1, 5<<20)})
			other, _ := victim(t, l, "ann")
			erase(t, l, Erasure{Run: other})
			check(t, l.Close())
			// The table is too large to be checked at open, and after the erasure no compaction is due to read it.
			flipBit(t, d, largest(t, d, 'b'), 8<<20)
			l = openIn(t, home, on(d))
			run := start(t, l, "before")
			wantError(t, meet(l), ErrCorrupt)
			wantError(t, l.Status().Fault, ErrCorrupt)
			wantError(t, errorOf(l.Append(t.Context(), run, Batch{Events: says("after")})), ErrCorrupt)
			check(t, l.Close())
			check(t, must(Rebuild(t.Context(), home, readOnlyOn(d))).Err())
			equal(t, "the events", len(agreesWithLog(t, openIn(t, home, on(d)))), int(run)+1)
		})
	}
}

func TestNoLostTableBringsErasedDataBack(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	run, _ := victim(t, l, "ann")
	start(t, l, "neighbour", seal)
	l = reopen(t, l, d)
	// The guard never lists the erasure, and the writer dies with tables that have the payloads and others that delete them.
	var mu sync.Mutex
	var crashes []*disk
	d.intercept(func(op operation) error {
		if strings.Contains(op.name, "/guard/erasures") {
			return errDisk
		}
		err := op.do()
		if op.kind == "sync" && strings.Contains(op.name, "MANIFEST") {
			mu.Lock()
			defer mu.Unlock()
			crashes = append(crashes, d.afterKill())
		}
		return err
	})
	wantError(t, errorOf(l.Erase(t.Context(), Erasure{Run: run, Reason: "r"})), ErrUnfinished)
	check(t, l.Close())
	for i, crashed := range append(crashes, d) {
		if i%scaled(1, 4) != 0 {
			continue
		}
		for _, table := range tablesOf(t, crashed) {
			l := openIn(t, home, readOnlyOn(mangled(t, crashed, table.path, drop)))
			for seq := range uint64(3) {
				if e, err := l.Event(run, seq); err == nil && e.Payload.State != event.Erased {
					t.Fatalf("after crash %d, without the table of %c, payload %d is %v", i, table.space, seq, e.Payload.State)
				}
			}
			var capsule bytes.Buffer
			if _, err := l.Export(t.Context(), &capsule, Selection{Salvage: true}); err == nil {
				verified(t, l, capsule.Bytes(), verify.Options{})
			}
			equal(t, "whether the salvage has the data", bytes.Contains(capsule.Bytes(), []byte("words of ann")), false)
			check(t, l.Close())
		}
	}
}

func TestNoCapsuleClaimsWhatAGapMayHide(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	early, around, open := start(t, l, "early", seal), start(t, l, "around"), start(t, l, "open")
	torn := start(t, l, "torn", blanks(5)...)
	add(t, l, around, seal)
	add(t, l, torn, seal)
	late := start(t, l, "late", says("still open")...)
	check(t, reopen(t, l, d).Close())
	l = openIn(t, home, readOnlyOn(tamper(t, d, editing('e', holdsIndex('e', torn), drop))))

	for _, s := range []Selection{
		{All: true}, {Begin: torn, End: late}, {Runs: []uint64{around}}, {Runs: []uint64{open}}, {Runs: []uint64{torn}},
		{Runs: []uint64{early, torn}}, {Runs: []uint64{early, torn}, Compact: true},
	} {
		if x, err := l.Export(t.Context(), io.Discard, s); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%+v gives %+v and %v", s, x, err)
		}
	}
	capsule, _ := capsuleOf(t, l, Selection{Runs: []uint64{early, late}})
	verified(t, l, capsule, verify.Options{})
	capsule, _ = capsuleOf(t, l, Selection{Runs: []uint64{around}, Compact: true})
	verified(t, l, capsule, verify.Options{AllowCompact: true})
	equal(t, "the salvage", salvagedFrom(t, l, false), Exported{Runs: 2, Events: 4, Size: late + 2, LeftOut: 2, LostEvents: 6})
	equal(t, "the compact one", salvagedFrom(t, l, true), Exported{Runs: 2, Events: 4, Size: late + 2, LeftOut: 2, LostEvents: 6})
}

func TestALostPayloadIsWithheldOnlyInASalvage(t *testing.T) {
	base := crowded(t)
	l := openIn(t, home, readOnlyOn(mangled(t, base, largest(t, base, 'p'), drop)))
	wantError(t, errorOf(l.Export(t.Context(), io.Discard, Selection{Runs: []uint64{1}})), ErrCorrupt)
	x := salvagedFrom(t, l, false)
	equal(t, "the runs and their lost payloads", fmt.Sprint(x.Runs, x.LostPayloads), fmt.Sprint(crowd+1, 2*crowd))
}

func TestTheKeysOutliveTheTablesOfTheirEvents(t *testing.T) {
	d, next := newDisk(), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	l := createOn(t, d)
	must(l.Rotate(t.Context(), NewKey{Key: next}))
	check(t, l.Close())
	l = openIn(t, home, Options{Key: next, fs: d})
	run := start(t, l, "in the WAL", seal)
	check(t, l.Close())
	// The disk fails each read of those tables.
	tables := slices.DeleteFunc(tablesOf(t, d), func(x table) bool { return x.space != 'e' })
	l = openIn(t, home, readOnlyOn(errorfs.Wrap(d, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt && slices.ContainsFunc(tables, func(x table) bool { return x.path == op.Path }) {
			return errDisk
		}
		return nil
	}))))
	wantError(t, l.Status().Fault, ErrCorrupt)
	capsule, _ := capsuleOf(t, l, Selection{Runs: []uint64{run}})
	verified(t, l, capsule, verify.Options{})
}

func TestReadersGoOnWhileAnotherMeetsTheDamage(t *testing.T) {
	base := crowded(t)
	d := mangled(t, base, largest(t, base, 'u'), overwritten(20))
	before := contentsOf(t, d, home)
	l := openIn(t, home, readOnlyOn(d))
	check(t, l.Status().Fault)
	var found sync.Map
	together(8, func(i int) {
		for n := i; n < crowd; n += 8 {
			run, _ := l.RunNamed(fmt.Sprint("r", n))
			found.Store(n, run)
		}
	})
	for n := range crowd {
		run, _ := found.Load(n)
		equal(t, "the run", run, any(uint64(3*n+1)))
	}
	wantError(t, l.Status().Fault, ErrCorrupt)
	check(t, l.Close())
	for path, content := range contentsOf(t, d, home) {
		equal(t, "whether "+path+" is as it was", bytes.Equal(content, before[path]), true)
	}
}
