package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/docket-ledger/docket/ledger"
)

// meaning is a run that an argument can stand for, and how to say so.
type meaning struct {
	run      uint64
	explicit string
}

// meaningsOf returns the runs that an argument stands for as an id, after "id:" or "name:", and as a name, in that order.
func meaningsOf(l *ledger.Ledger, ref string) (found []meaning, _ error) {
	var notFound error
	take := func(run uint64, explicit string, err error) error {
		if errors.Is(err, ledger.ErrNotFound) {
			if notFound == nil {
				notFound = err
			}
			return nil
		}
		if err == nil && !slices.ContainsFunc(found, func(m meaning) bool { return m.run == run }) {
			found = append(found, meaning{run, explicit})
		}
		return err
	}
	if id, err := strconv.ParseUint(strings.TrimPrefix(ref, "id:"), 10, 64); err == nil {
		explicit := fmt.Sprint("id:", id)
		if explicit == ref {
			explicit = fmt.Sprint(id)
		}
		_, err := l.Head(id)
		if err := take(id, explicit, err); err != nil {
			return nil, err
		}
	}
	if name, marked := strings.CutPrefix(ref, "name:"); marked {
		run, err := l.RunNamed(name)
		if err := take(run, fmt.Sprint("id:", run), err); err != nil {
			return nil, err
		}
	}
	run, err := l.RunNamed(ref)
	if err := take(run, "name:"+ref, err); err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, hinted{notFound, "docket runs lists the ids and names"}
	}
	return found, nil
}

// findRun is for a command that only reads. Of two meanings it takes the first, and says so.
func findRun(l *ledger.Ledger, ref string) (uint64, error) {
	found, err := meaningsOf(l, ref)
	if err != nil {
		return 0, err
	}
	for _, other := range found[1:] {
		warn("taking %s as run %d; for run %d, which has that name, write %s", ref, found[0].run, other.run, other.explicit)
	}
	return found[0].run, nil
}

// findTarget is for a command that acts on the run, and so must not guess.
func findTarget(l *ledger.Ledger, ref string) (uint64, error) {
	found, err := meaningsOf(l, ref)
	if err != nil {
		return 0, err
	}
	if len(found) > 1 {
		first, named := found[0], found[1]
		return 0, usage("%s could be run %d, or run %d, which has that name; write %s or %s",
			ref, first.run, named.run, first.explicit, named.explicit)
	}
	return found[0].run, nil
}

// readingTarget reads the run that a command is about to act on.
func (a *app) readingTarget(ref string, use func(*ledger.Ledger, uint64) error) error {
	return a.reading(func(l *ledger.Ledger) error {
		run, err := findTarget(l, ref)
		if err != nil {
			return err
		}
		return use(l, run)
	})
}
