package unread

import (
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer/otlp"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// IsCorrection reports whether the run that an event opens takes the place of the runs that it continues.
func IsCorrection(opening event.Event) bool { return importDetails(opening).Get("corrects").Exists() }

// Correctable reports whether an import can correct the run that an event opens.
func Correctable(opening event.Event) bool {
	details := importDetails(opening)
	return details.Exists() && (ByFirstReader(opening) || otlp.IsFormat(details.Get("format").ShortText()))
}

// importDetails leaves out those of a server's client, which must not make another run pass for corrected.
func importDetails(e event.Event) (details rawjson.Value) {
	if opening, opens := e.Body.(event.RunOpened); opens && opening.Mode == event.Observed && !opening.Served {
		details, _ = rawjson.Parse(e.Heading().Details)
	}
	return details
}

// Corrections tells which runs a later import has recorded anew. The zero value knows of none.
type Corrections struct {
	continues, by map[uint64]uint64
}

// Add takes the opening of the next run, in the order of their ids.
func (c *Corrections) Add(opening event.Event) {
	body, _ := opening.Body.(event.RunOpened)
	if body.Continues == 0 {
		return
	}
	if c.by == nil {
		c.continues, c.by = map[uint64]uint64{}, map[uint64]uint64{}
	}
	if Correctable(opening) {
		c.continues[opening.Run] = body.Continues
	}
	if IsCorrection(opening) {
		for earlier := body.Continues; earlier != 0 && c.by[earlier] == 0; earlier = c.continues[earlier] {
			c.by[earlier] = opening.Run
		}
	}
}

// Of returns the correction of the run that an event opens, or 0. One that is not sealed may lack work, and is none yet.
func (c *Corrections) Of(opening event.Event, sealed func(run uint64) bool) uint64 {
	if by := c.by[opening.Run]; by != 0 && Correctable(opening) && sealed(by) {
		return by
	}
	return 0
}
