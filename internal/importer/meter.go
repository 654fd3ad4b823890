package importer

import (
	"crypto/sha256"
	"time"

	"github.com/docket-ledger/docket/event"
)

// rememberedResponses bounds the memory of a meter. The lines of one response stand close together.
const rememberedResponses = 1 << 14

// meter counts each response of a model once, though the source repeats
// its usage, as far as it has come, on a line for each of its blocks.
type meter struct {
	response [sha256.Size]byte
	latest   *event.ModelCall
	latestAt time.Time
	// counted is what has been recorded for recent responses, and for those before them.
	counted, countedBefore map[[sha256.Size]byte]event.ModelCall
}

// enter comes before each message. A message of another response, or of none, ends the one at hand.
func (c *converter) enter(response string) {
	if id := sha256.Sum256([]byte(response)); id != c.response {
		c.settle()
		c.response = id
	}
}

// measure notes what the response at hand has cost so far.
func (c *converter) measure(usage event.ModelCall) {
	if c.latest != nil {
		usage = higher(usage, *c.latest)
	}
	c.latest, c.latestAt = &usage, c.time
}

func higher(a, b event.ModelCall) event.ModelCall {
	a.InputTokens, a.OutputTokens = max(a.InputTokens, b.InputTokens), max(a.OutputTokens, b.OutputTokens)
	return a
}

// settle records what the response at hand has cost beyond what is recorded.
func (c *converter) settle() {
	if c.latest == nil {
		return
	}
	before, known := c.counted[c.response]
	if !known {
		before, known = c.countedBefore[c.response]
	}
	total := higher(*c.latest, before)
	rest := event.ModelCall{Model: total.Model, InputTokens: total.InputTokens - before.InputTokens, OutputTokens: total.OutputTokens - before.OutputTokens}
	if !known || rest.InputTokens+rest.OutputTokens > 0 {
		c.add(step{Draft: event.Draft{Body: rest, SourceTime: c.latestAt}})
	}
	if c.counted == nil || len(c.counted) == rememberedResponses {
		c.counted, c.countedBefore = map[[sha256.Size]byte]event.ModelCall{}, c.counted
	}
	c.counted[c.response], c.latest = total, nil
}
