package ledger

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
	"github.com/docket-ledger/docket/verify"
)

// specimen returns a closed ledger with full tiles, an erasure and a hold. Run 1 ends at index 3, with "needle" at index 2.
func specimen(t *testing.T) (*disk, []event.Event) {
	d := newDisk()
	l := createOn(t, d)
	start(t, l, "first", says("needle")[0], seal)
	checkpointOf(t, l)
	long := start(t, l, "long", blanks(600)...)
	run, _ := victim(t, l, "ann")
	erase(t, l, Erasure{Run: run})
	check(t, l.Hold(t.Context(), long, ""))
	victim(t, l, "bob")
	log := collect(t, l.Log(Read{}))
	check(t, l.Close())
	check(t, openIn(t, home, on(d)).Close())
	return d, log
}

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}

// tamper changes a copy of a store below Docket, so that Pebble's checksums are right.
func tamper(t *testing.T, d *disk, change func(db *pebble.DB) error) *disk {
	d = d.afterKill()
	db, err := pebble.Open(home+"/store", &pebble.Options{FS: d, Logger: quiet{pebble.DefaultLogger}})
	check(t, err)
	check(t, errors.Join(change(db), db.Close()))
	return d
}

// editing changes the first or the last value of a key space. A nil result deletes it.
func editing(space byte, seek func(*pebble.Iterator) bool, edit func([]byte) []byte) func(*pebble.DB) error {
	return func(db *pebble.DB) error {
		it, err := db.NewIter(&pebble.IterOptions{LowerBound: []byte{space}, UpperBound: []byte{space + 1}})
		if err != nil || !seek(it) {
			return errors.Join(err, errors.New("there is nothing to edit"))
		}
		defer it.Close()
		if value := edit(bytes.Clone(it.Value())); value != nil {
			return db.Set(it.Key(), value, pebble.Sync)
		}
		return db.Delete(it.Key(), pebble.Sync)
	}
}

var firstKey, lastKey = (*pebble.Iterator).First, (*pebble.Iterator).Last

func drop([]byte) []byte { return nil }

func flipLast(value []byte) []byte { value[len(value)-1] ^= 1; return value }

func holdsIndex(space byte, index uint64) func(*pebble.Iterator) bool {
	return func(it *pebble.Iterator) bool { return it.SeekGE(binary.BigEndian.AppendUint64([]byte{space}, index)) }
}

func checkOn(t *testing.T, d *disk) Checked {
	t.Helper()
	l := openIn(t, home, readOnlyOn(d))
	checked, err := l.Check(t.Context())
	check(t, errors.Join(err, l.Close()))
	return checked
}

// servesNothingFalse reads a ledger in every way. Each may fail, and none may give another event than the log had.
func servesNothingFalse(t *testing.T, l *local, log []event.Event) {
	t.Helper()
	same := func(e event.Event, err error) bool {
		if err == nil && (e.Hash != log[e.Index].Hash || !bytes.Equal(e.Payload.Bytes, log[e.Index].Payload.Bytes)) && e.Payload.State != event.Erased {
			t.Fatalf("a false event was served at index %d", e.Index)
		}
		return true
	}
	l.Log(Read{})(same)
	for _, e := range log {
		if e.Seq < 4 {
			same(l.Event(e.Run, e.Seq))
		}
		if e.Seq == 0 {
			l.Events(e.Run, Read{})(same)
		}
	}
	var capsule bytes.Buffer
	if _, err := l.Export(t.Context(), &capsule, Selection{All: true}); err == nil {
		verified(t, l, capsule.Bytes(), verify.Options{})
	}
}

func TestDerivedDamageIsNamedAndRebuilt(t *testing.T) {
	base, log := specimen(t)
	sound := checkOn(t, base)
	check(t, sound.Err())
	equal(t, "the counts", fmt.Sprint(sound.Events, sound.Signed, sound.Runs, sound.Erased), "615 615 4 3")
	for name, change := range map[string]func(*pebble.DB) error{
		"a tile changed":       editing('t', firstKey, flipLast),
		"a tile lost":          editing('t', lastKey, drop),
		"a run lost":           editing('v', lastKey, drop),
		"run 0 lost":           editing('v', firstKey, drop),
		"a run changed":        editing('v', holdsIndex('v', 1), func(v []byte) []byte { v[len(v)-1]++; return v }),
		"a label lost":         editing('u', firstKey, drop),
		"a label changed":      editing('u', lastKey, func([]byte) []byte { return []byte{9} }),
		"a label too many":     func(db *pebble.DB) error { return db.Set([]byte("uabcdefghijklmnop"), []byte{1}, pebble.Sync) },
		"the last checkpoint":  editing('s', lastKey, flipLast),
		"an older checkpoint":  editing('s', firstKey, flipLast),
		"the mark of the tail": func(db *pebble.DB) error { return db.Delete([]byte("zindexed"), pebble.Sync) },
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && !strings.HasSuffix(name, "changed") {
				t.Skip("a short run takes one case of each index")
			}
			d := tamper(t, base, change)
			checked := checkOn(t, d)
			wantError(t, checked.Err(), ErrCorrupt)
			equal(t, "whether it is derived", checked.Damage[0].Derived, true)
			l := openIn(t, home, readOnlyOn(d))
			servesNothingFalse(t, l, log)
			check(t, l.Close())

			rebuilt, err := Rebuild(t.Context(), home, readOnlyOn(d))
			check(t, errors.Join(err, rebuilt.Err()))
			l = openIn(t, home, on(d))
			equal(t, "the last event", agreesWithLog(t, l)[len(log)-1].Hash, log[len(log)-1].Hash)
			equal(t, "the holds", fmt.Sprint(l.Holds()), "[4]")
			wantSound(t, l)
		})
	}
}

func TestDamageToTheLogIsPlacedAndNeverRebuilt(t *testing.T) {
	base, log := specimen(t)
	replacing := func(old, with []byte) func([]byte) []byte {
		return func(value []byte) []byte { return bytes.Replace(value, old, with, 1) }
	}
	needle := append(append(append([]byte{1}, log[2].Payload.Salt[:]...), 6), "needle"...)
	for name, c := range map[string]struct {
		change  func(*pebble.DB) error
		index   uint64
		touched string
	}{
		"a payload":           {editing('p', holdsIndex('p', 2), replacing([]byte("needle"), []byte("noodle"))), 2, "[1]"},
		"an unrecorded erase": {editing('p', holdsIndex('p', 2), replacing(needle, []byte{3})), 2, "[1]"},
		"a run's last event":  {editing('e', holdsIndex('e', 3), flipLast), 3, "[1]"},
		"the log's last":      {editing('e', lastKey, flipLast), 613, "[0 1 4 605 611]"}, // no tile has it yet, so only checkpoints place it
		"a large payload":     {editing('b', lastKey, drop), 613, "[611]"},
		"a pack":              {editing('e', holdsIndex('e', 100), drop), 100, "[4]"},
		"the log's end":       {editing('e', lastKey, drop), 613, "[611]"},
	} {
		t.Run(name, func(t *testing.T) {
			d := tamper(t, base, c.change)
			checked := checkOn(t, d)
			wantError(t, checked.Err(), ErrCorrupt)
			first := checked.Damage[0]
			if first.Derived || c.index < first.Index || c.index >= first.Index+first.Count || fmt.Sprint(checked.Touched) != c.touched {
				t.Fatalf("got %+v", checked)
			}
			l := openIn(t, home, readOnlyOn(d))
			servesNothingFalse(t, l, log)
			check(t, l.Close())
			wantError(t, errorOf(Rebuild(t.Context(), home, readOnlyOn(d))), ErrCorrupt)
			equal(t, "the finding afterwards", checkOn(t, d).Damage[0].Index, first.Index)
		})
	}
}

func TestAStoreWithADamagedCheckpointOfItsOwnIsExported(t *testing.T) {
	base, log := specimen(t)
	d := tamper(t, base, editing('s', lastKey, flipLast))
	wantError(t, errorOf(openLocal(home, on(d))), ErrCorrupt)
	l := openIn(t, home, readOnlyOn(d))
	wantError(t, l.Status().Fault, ErrCorrupt)
	capsule, _ := capsuleOf(t, l, Selection{All: true})
	equal(t, "the proved size", verified(t, l, capsule, verify.Options{}).Size, uint64(len(log)))
}

func TestAnEventThatWasChangedWithItsTileIsNotServed(t *testing.T) {
	base, log := specimen(t)
	forged, err := event.Decode(flipLast(bytes.Clone(log[3].Envelope)))
	check(t, err)
	forged.Run = 1
	leaf := hashLeaf(forged.Leaf())
	d := tamper(t, base, editing('e', holdsIndex('e', 3), flipLast))
	d = tamper(t, d, editing('t', firstKey, func(tile []byte) []byte { copy(tile[3*len(leaf):], leaf[:]); return tile }))
	if err := errorOf(openLocal(home, on(d))); !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrGuard) {
		t.Fatalf("opening for writing gives %v", err)
	}
	equal(t, "whether it is derived", checkOn(t, d).Damage[0].Derived, false)
	l := openIn(t, home, readOnlyOn(d))
	wantError(t, l.Status().Fault, ErrCorrupt)
	wantError(t, firstError(l.Tail(t.Context(), Read{})), ErrCorrupt)
	servesNothingFalse(t, l, log)
}

type tileMap map[merkle.TileID][]merkle.Hash

func (m tileMap) ReadTile(id merkle.TileID) ([]merkle.Hash, error) { return m[id], nil }

func TestATileCountsOnlyIfItLeadsToTheEdge(t *testing.T) {
	edge, filled := merkle.Edge{}.Append(make([]merkle.Hash, 1<<16+1)...)
	for _, level := range []uint{0, 1} {
		tiles := tileMap{}
		for _, tile := range filled {
			tiles[tile.ID] = slices.Clone(tile.Hashes)
		}
		check(t, errorOf((&provenTiles{tree: edge.Tree(tiles)}).ReadTile(merkle.TileID{})))
		tiles[merkle.TileID{Level: level}][9][0] ^= 1
		wantMessage(t, errorOf((&provenTiles{tree: edge.Tree(tiles)}).ReadTile(merkle.TileID{})), fmt.Sprint("level ", level))
	}
}

func TestDamageThatNoCheckpointCoversIsNotSigned(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	d.intercept(func(op operation) error {
		if strings.HasPrefix(op.name, home+"/guard") {
			return errDisk
		}
		return op.do()
	})
	start(t, l, "", says("needle")...)
	crashed := tamper(t, d, editing('p', lastKey, func(v []byte) []byte { return bytes.Replace(v, []byte("needle"), []byte("noodle"), 1) }))
	before := guardOn(t, crashed)
	wantError(t, errorOf(openLocal(home, on(crashed))), ErrCorrupt)
	equal(t, "the guard", string(guardOn(t, crashed)), string(before))
}

func flipBit(t *testing.T, d *disk, path string, bit int) {
	content, err := fileOf(d, path)
	check(t, err)
	content[bit/8] ^= 1 << (bit % 8)
	file, err := d.Create(path, vfs.WriteCategoryUnspecified)
	check(t, err)
	check(t, errors.Join(errorOf(file.Write(content)), file.Sync(), file.Close()))
}

// A flipped bit is harmless, or is named. It never leaves a ledger that passes its check and lacks something.
func TestAFlippedBitIsNeverServedOrSigned(t *testing.T) {
	base, _ := specimen(t)
	l := openIn(t, home, on(base))
	run := start(t, l, "in the WAL")
	for i := range 40 {
		add(t, l, run, event.Draft{Body: event.Unparsed{}, Payload: noise(uint64(i), 2000)})
	}
	log := agreesWithLog(t, l)
	check(t, l.Close())
	for _, kind := range []string{".log", ".sst", "/MANIFEST-", "/guard/checkpoint", "/guard/erasures"} {
		random := rand.New(rand.NewPCG(1, uint64(len(kind))))
		paths := slices.DeleteFunc(slices.Sorted(maps.Keys(contentsOf(t, base, home))), func(path string) bool { return !strings.Contains(path, kind) })
		noticed := 0
		for range scaled(24, 3) {
			d, path := base.afterKill(), paths[random.IntN(len(paths))]
			content, err := fileOf(d, path)
			check(t, err)
			bit := random.IntN(8 * len(content))
			flipBit(t, d, path, bit)
			t.Run(fmt.Sprint(d.PathBase(path), " bit ", bit), func(t *testing.T) {
				if isNoticed(t, d, log) {
					noticed++
				}
			})
		}
		if t.Logf("%s: %d noticed", kind, noticed); noticed == 0 {
			t.Errorf("no flipped bit in %s had any effect", kind)
		}
	}
}

func isNoticed(t *testing.T, d *disk, log []event.Event) bool {
	l, err := openLocal(home, readOnlyOn(d))
	if err != nil {
		wantError(t, err, ErrCorrupt)
		return true
	}
	servesNothingFalse(t, l, log)
	checked, err := l.Check(t.Context())
	check(t, errors.Join(err, l.Close()))
	if len(checked.Damage) > 0 && checked.Damage[0].Derived {
		mended := d.afterKill()
		check(t, errorOf(Rebuild(t.Context(), home, readOnlyOn(mended))))
		equal(t, "the events after a rebuild", wantSound(t, openIn(t, home, on(mended))).Signed, uint64(len(log)))
	}
	if l, err = openLocal(home, on(d)); err == nil {
		// Damage that an open does not meet may be found later, but the log goes on from what was signed.
		if note, err := l.Checkpoint(t.Context()); err == nil {
			equal(t, "the signed size", signsPrefix(t, l, note, log), uint64(len(log)))
		}
		if checked.Err() == nil {
			equal(t, "the events", len(agreesWithLog(t, l)), len(log))
		}
		_ = l.Close() // a compaction may have met the damage
	} else if checked.Err() == nil || !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrGuard) {
		t.Fatalf("the check gives %v, and opening for writing %v", checked.Err(), err)
	}
	return checked.Err() != nil
}

func TestWhatIsLeftOfADamagedWALIsExported(t *testing.T) {
	d := newDisk()
	l := createOn(t, d)
	first := start(t, l, "early", says("a")[0], seal)
	check(t, l.Close())
	l = openIn(t, home, on(d))
	run := start(t, l, "")
	for i := range 100 {
		add(t, l, run, event.Draft{Body: event.Unparsed{}, Payload: noise(uint64(i), 2000)})
	}
	check(t, l.Close())
	path := holding(contentsOf(t, d, home), noise(0, 2000))[0]
	d = mangled(t, d, path, overwritten(100_000))

	wantError(t, errorOf(openLocal(home, on(d))), ErrCorrupt)
	l = openIn(t, home, readOnlyOn(d))
	wantMessage(t, l.Status().Fault, "WAL")
	if size := l.Status().Size; size < 40 || size > 55 {
		t.Fatalf("%d events are left", size)
	}
	capsule, _ := capsuleOf(t, l, Selection{Runs: []uint64{first}})
	equal(t, "the proved run", verified(t, l, capsule, verify.Options{}).Runs[0].Name, "early")
	check(t, l.Close())
	wantError(t, errorOf(Rebuild(t.Context(), home, readOnlyOn(d))), ErrCorrupt)
}

func TestARefusedStoreIsLeftAsItWas(t *testing.T) {
	d := closedWith(t, "needle")
	d = mangled(t, d, holding(contentsOf(t, d, home), []byte("needle"))[0], overwritten(100))
	before := contentsOf(t, d, home)
	wantError(t, errorOf(openLocal(home, on(d))), ErrCorrupt)
	equal(t, "whether the files are the same", maps.EqualFunc(contentsOf(t, d, home), before, bytes.Equal), true)
}

func TestARebuildSurvivesACrashAtEachStepAndLeavesOneStore(t *testing.T) {
	d := closedWith(t, "a")
	var mu sync.Mutex
	var crashes []*disk
	d.intercept(func(op operation) error {
		if op.kind == "rename" || op.kind == "sync" && (op.name == home || !testing.Short()) {
			mu.Lock()
			crashes = append(crashes, d.afterPowerLoss(0, 0), d.afterKill())
			mu.Unlock()
		}
		return op.do()
	})
	check(t, errorOf(Rebuild(t.Context(), home, readOnlyOn(d))))
	for _, crashed := range append(crashes, d) {
		wantError(t, errorOf(createLocal(home, Setup{}, on(crashed))), ErrExists)
		l := openIn(t, home, on(crashed))
		equal(t, "the run", textOf(t, l, 1), "a")
		equal(t, "whether a second store is left", exists(crashed, home+"/"+stagedFolder) || exists(crashed, home+"/"+replacedFolder), false)
		check(t, l.Close())
	}
}

func TestARebuildIsNoWayPastTheGuard(t *testing.T) {
	d := closedWith(t, "a")
	check(t, replaceFile(d, guardFile, guardOn(t, continued(t, d, "b"))))
	checked, err := Rebuild(t.Context(), home, readOnlyOn(d))
	check(t, err)
	wantError(t, checked.Err(), ErrGuard)
	wantError(t, errorOf(openLocal(home, on(d))), ErrGuard)
}

func TestAChangedEventInTheMiddleOfARunIsNotServed(t *testing.T) {
	base, log := specimen(t)
	d := tamper(t, base, editing('e', holdsIndex('e', 100), flipLast))
	l := openIn(t, home, readOnlyOn(d))
	wantError(t, firstError(l.Events(4, Read{})), ErrCorrupt)
	servesNothingFalse(t, l, log)
}

// blindTo fails each look at one path.
type blindTo struct {
	vfs.FS
	path string
}

func (b blindTo) Stat(name string) (vfs.FileInfo, error) {
	if name == b.path {
		return nil, errDisk
	}
	return b.FS.Stat(name)
}

func TestAStoreThatStandsAsideIsNotRemovedOnAFailedLook(t *testing.T) {
	d := closedWith(t, "a")
	check(t, d.Rename(home+"/"+storeFolder, home+"/"+replacedFolder))
	_, err := openLocal(home, on(blindTo{d, home + "/" + storeFolder}))
	equal(t, "the run", textOf(t, openIn(t, home, on(d)), 1), "a")
	wantError(t, err, errDisk)
}

func TestARebuildLeavesNoStoreBehindALink(t *testing.T) {
	dir, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "store")
	check(t, createIn(t, dir, Setup{}, Options{}).Close())
	link := filepath.Join(dir, storeFolder)
	check(t, errors.Join(os.Rename(link, elsewhere), os.Symlink(elsewhere, link)))
	wantMessage(t, errorOf(Rebuild(t.Context(), dir, Options{})), "symbolic link")
}

func TestNoKeyOrGuardIsKeptWhereAStoreIsRemoved(t *testing.T) {
	for _, folder := range []string{storeFolder, stagedFolder, replacedFolder} {
		for _, setup := range []Setup{{Guard: home + "/" + folder}, {KeyFile: home + "/" + folder + "/log.key"}} {
			wantMessage(t, errorOf(createLocal(home, setup, on(vfs.NewMem()))), "outside the store")
		}
	}
}
