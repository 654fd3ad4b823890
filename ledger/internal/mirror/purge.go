package mirror

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/ledger/internal/objects"
)

// uploadsFrom returns the files of payloads that were uploaded for a step or a later one.
func (m Mirror) uploadsFrom(ctx context.Context, first uint64, hiddenToo bool) (names []string, err error) {
	var hidden []string
	if hiddenToo {
		if hidden, err = m.Payloads.Superseded(ctx, payloadsFolder); err != nil {
			return nil, failed(payloadsFolder, err)
		}
	}
	for name, err := range merged(m.Payloads.List(ctx, payloadsFolder, numbered(payloadsFolder, first)), hidden) {
		if err != nil {
			return nil, failed(payloadsFolder, err)
		}
		if step, _, ok := numberOf(payloadsFolder, name); ok && step >= first {
			names = append(names, name)
		}
	}
	return names, nil
}

func (m Mirror) remove(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := m.Payloads.Remove(ctx, name); err != nil {
			return failed(name, err)
		}
	}
	return nil
}

// Purge makes the payloads of the first steps what the source now has, wherever they hold one of the rising
// log indexes, and removes those that no step names. Nothing may be erased from the source meanwhile.
// It calls poll before each write, since a writer that has a successor would put back what that one has erased.
func (w *Writer) Purge(ctx context.Context, steps uint64, indexes []uint64, poll func(context.Context) error) error {
	var touched []payloadFile
	orphans, _, err := w.mirror.survey(ctx, steps, func(file payloadFile) {
		if _, holds := file.firstOf(indexes); holds {
			touched = append(touched, file)
		}
	})
	if err == nil {
		err = w.mirror.remove(ctx, orphans)
	}
	if err != nil {
		return err
	}
	touched = slices.DeleteFunc(touched, func(file payloadFile) bool { return slices.Contains(orphans, file.String()) })
	slices.SortFunc(touched, func(a, b payloadFile) int { return cmp.Compare(a.first, b.first) })
	rest := indexes
	for _, file := range touched {
		for len(rest) > 0 && file.first <= rest[0] && rest[0] < file.end {
			rest = rest[1:]
		}
	}
	replace := func(ctx context.Context, r rewrite) (none struct{}, _ error) {
		content := w.payloadsOf(r.files, r.name)
		if err := poll(ctx); err != nil {
			return none, err
		}
		return none, failed(r.name, w.mirror.Payloads.Replace(ctx, r.name, content))
	}
	for _, err := range ahead(ctx, w.reread(touched), func(r rewrite) int { return r.weight() }, replace) {
		if err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		return unfit("no file has the payload at log index %d", rest[0])
	}
	return nil
}

// firstOf returns the first of the rising log indexes that the file is for.
func (p payloadFile) firstOf(indexes []uint64) (uint64, bool) {
	if i, _ := slices.BinarySearch(indexes, p.first); i < len(indexes) && indexes[i] < p.end {
		return indexes[i], true
	}
	return 0, false
}

// Leftover returns one of the rising log indexes whose payload may be where a reader does not look, and that place:
// an earlier version of a file, or a file that no step names. The place is empty if there is none. Purge removes them.
func (m Mirror) Leftover(ctx context.Context, steps uint64, indexes []uint64) (index uint64, place string, _ error) {
	if len(indexes) == 0 {
		return 0, "", nil
	}
	orphans, superseded, err := m.survey(ctx, steps, func(payloadFile) {})
	if err != nil {
		return 0, "", err
	}
	for i, name := range slices.Concat(orphans, superseded) {
		final, _, _ := strings.Cut(name, ".") // a draft's name begins with that of its file
		file, ok := parsePayloadFile(final)
		if index, holds := file.firstOf(indexes); ok && holds && i < len(orphans) {
			return index, name + ", which no step names", nil
		} else if ok && holds {
			return index, "an earlier version of " + name, nil
		}
	}
	return 0, "", nil
}

type rewrite struct {
	name string
	*files
}

func (w *Writer) reread(touched []payloadFile) iter.Seq2[rewrite, error] {
	return func(yield func(rewrite, error) bool) {
		for _, file := range touched {
			f, err := w.read(file.first, file.end, largeFile)
			if !yield(rewrite{file.String(), f}, err) {
				return
			}
		}
	}
}

// survey shows visit each file of payloads that was written for one of the first steps, and returns those that their
// step does not name. A step never changes, so such an orphan stays one, and anyone may remove it. Only a
// writer's last step can have gone to another, so that takes one read for each writer. It also returns the files that
// have earlier versions.
func (m Mirror) survey(ctx context.Context, steps uint64, visit func(payloadFile)) (orphans, superseded []string, _ error) {
	superseded, err := m.Payloads.Superseded(ctx, payloadsFolder)
	if err != nil {
		return nil, nil, failed(payloadsFolder, err)
	}
	last := map[string][]payloadFile{}
	// A delete marker hides a file from the listing, and keeps its content.
	for name, err := range merged(m.Payloads.List(ctx, payloadsFolder, ""), superseded) {
		if err != nil {
			return nil, nil, failed(payloadsFolder, err)
		}
		if step, _, ok := numberOf(payloadsFolder, name); !ok || step >= steps {
			continue
		}
		if file, ok := parsePayloadFile(name); ok {
			if files := last[file.writer]; len(files) > 0 && files[0].step != file.step {
				last[file.writer] = files[:0]
			}
			last[file.writer] = append(last[file.writer], file)
			visit(file)
		} else if strings.HasSuffix(name, objects.Draft) {
			orphans = append(orphans, name)
		}
	}
	for lost, err := range ahead(ctx, each(slices.Collect(maps.Values(last))), one, m.unnamed) {
		if err != nil {
			return nil, nil, err
		}
		orphans = append(orphans, lost...)
	}
	return orphans, superseded, nil
}

// merged yields the names of two sorted lists in order, each once.
func merged(listed iter.Seq2[string, error], more []string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for name, err := range listed {
			for ; err == nil && len(more) > 0 && more[0] <= name; more = more[1:] {
				if more[0] != name && !yield(more[0], nil) {
					return
				}
			}
			if !yield(name, err) {
				return
			}
		}
		for _, name := range more {
			if !yield(name, nil) {
				return
			}
		}
	}
}

// unnamed returns the names of one writer's files for one step, if that step went to another.
func (m Mirror) unnamed(ctx context.Context, files []payloadFile) (names []string, _ error) {
	step, err := m.step(ctx, files[0].step)
	if err != nil || step.Writer == files[0].writer {
		return nil, err
	}
	for _, file := range files {
		names = append(names, file.String())
	}
	return names, nil
}
