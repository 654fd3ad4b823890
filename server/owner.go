package server

import (
	"errors"

	"github.com/docket-ledger/docket/client"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
)

// owner is the name under which the caller starts runs. The ledger knows the default name as none, so
// that it owns the runs from before tokens had names.
func (c caller) owner() string {
	if c.name == DefaultTokenName {
		return ""
	}
	return c.name
}

// startKey keeps the keys of openings, which are unique in a ledger, apart from those of other names.
func (c caller) startKey(key string) string {
	if c.owner() == "" {
		return key
	}
	return "http owner " + c.owner() + " " + key
}

// reaches reports whether the caller may know of a run. A write token reaches those that were started under its name,
// and the late results that were reported for them.
func (x *exchange) reaches(run uint64) (bool, error) {
	if x.role != Write {
		return true, nil
	}
	if run == event.LedgerRun {
		return false, nil
	}
	known, err := x.know(run)
	if errors.Is(err, ledger.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if known.lateFor != 0 {
		return x.reaches(known.lateFor)
	}
	tag, err := x.tenant.ledger.OwnerTag(x.owner())
	return err == nil && known.served && known.owner == tag, err
}

// checkReaches gives one answer for another's run and for one that is not there.
func (x *exchange) checkReaches(run uint64) error {
	reaches, err := x.reaches(run)
	if err == nil && !reaches {
		return refuse(client.ErrNotFound, "run %d was not found among those that were started under this token's name", run)
	}
	return err
}
