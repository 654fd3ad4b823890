package ledger

import (
	"fmt"

	"github.com/docket-ledger/docket/event"
)

// upgrade records that runs open under today's rules from here on. It waits for the first such run.
func (l *local) upgrade() error {
	if l.custody.rules.Load() == event.RulesVersion {
		return nil
	}
	l.custody.upgrading.Lock()
	defer l.custody.upgrading.Unlock()
	if l.custody.rules.Load() == event.RulesVersion {
		return nil
	}
	return l.record(event.Draft{Body: event.LedgerUpgraded{Rules: event.RulesVersion}})
}

func (l *local) checkRules() error {
	if rules := l.custody.rules.Load(); rules > event.RulesVersion {
		return fmt.Errorf("%w: its runs open under version %d of the rules", ErrNewer, rules)
	}
	return nil
}
