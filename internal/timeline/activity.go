package timeline

import "github.com/docket-ledger/docket/event"

func describeActivity(event.Event) (entry, bool) { return entry{}, false }
