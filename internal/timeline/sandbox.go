package timeline

import "github.com/docket-ledger/docket/event"

func describeSandbox(event.Event) (entry, bool) { return entry{}, false }
