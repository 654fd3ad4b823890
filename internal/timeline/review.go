package timeline

import "github.com/docket-ledger/docket/event"

func describeReview(event.Event) (entry, bool) { return entry{}, false }
