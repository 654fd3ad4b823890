package ledger

import "testing"

func TestALaterEventTagsItsOwnRunOrAnEarlierOne(t *testing.T) {
	files := newDisk()
	l := createOn(t, files)
	first, second, other := start(t, l, "a", says("one")...), start(t, l, "b", says("two")...), start(t, l, "c", says("three")...)
	tags := []Tag{{second, "ann"}, {second, "ann"}}
	must(l.Append(t.Context(), second, Batch{Events: blanks(1), Tags: tags}))
	third := must(l.Start(t.Context(), Opening{Subjects: []string{"ann"}, Tags: append(tags, Tag{first, "ann"})})).Run
	wantError(t, errorOf(l.Append(t.Context(), second, Batch{Events: blanks(1), Tags: []Tag{{99, "ann"}}})), ErrNotFound)
	l = reopen(t, l, files)
	check(t, must(l.Check(t.Context())).Err())
	erased := must(l.Erase(t.Context(), Erasure{Subject: "ann", Reason: "asked"}))
	if len(erased) != 3 || erased[0].Run != first || erased[1].Run != second || erased[2].Run != third {
		t.Errorf("erased %+v, and run %d was to stay", erased, other)
	}
	equal(t, "a tag after the erasure", must(l.HasSubject(first, "ann")) || must(l.HasSubject(second, "ann")), false)
	check(t, must(l.Check(t.Context())).Err())
}
