package console

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
)

// download becomes an attachment with its first byte. Until then the answer can still be a page.
type download struct {
	w       http.ResponseWriter
	name    string
	started bool
}

func (d *download) Write(data []byte) (int, error) {
	if !d.started {
		d.w.Header().Set("Content-Type", "application/octet-stream")
		d.w.Header().Set("Content-Disposition", `attachment; filename="`+d.name+`"`)
		d.started = true
	}
	return d.w.Write(data)
}

func (v *visit) capsule() error {
	// A query that is not understood may have been meant to withhold.
	query, err := url.ParseQuery(v.r.URL.RawQuery)
	withhold := query.Has("withhold")
	if query.Del("withhold"); err != nil || len(query) > 0 {
		return fmt.Errorf("%w: a capsule takes ?withhold, and nothing else", errBadRequest)
	}
	h, err := v.run(effort{})
	if err == nil && !withhold {
		err = v.memory.Reserve(h.ID, Reading)
	}
	if err != nil {
		return err
	}
	selection := ledger.Selection{Runs: []uint64{h.ID}, Withhold: withhold}
	file := &download{w: v.w, name: fmt.Sprintf("run-%d.capsule", h.ID)}
	if selection.Withhold {
		file.name = fmt.Sprintf("run-%d-withheld.capsule", h.ID)
	}
	if _, err = v.Ledger.Export(v.r.Context(), file, selection); err != nil && file.started {
		v.console.logger.Warn("a capsule's download was broken off", "run", h.ID, "tenant", v.Tenant, "error", err)
		// This is how a handler drops its connection, so that the browser keeps no file that only looks whole.
		panic(http.ErrAbortHandler)
	}
	return err
}

func (v *visit) payload() error {
	h, err := v.run(effort{})
	if err != nil {
		return err
	}
	seq, err := v.number("seq", 0)
	if err != nil {
		return err
	}
	e, err := v.eventOf(h.ID, seq)
	if err != nil {
		return err
	}
	if e.Payload.State != event.Present {
		return fmt.Errorf("the payload of event %d was %w: it is %s", seq, ledger.ErrNotFound, e.Payload.State)
	}
	v.memory.Keep(len(e.Payload.Bytes))
	v.w.Header().Set("Content-Length", fmt.Sprint(len(e.Payload.Bytes)))
	_, _ = (&download{w: v.w, name: fmt.Sprintf("run-%d-event-%d.bin", h.ID, seq)}).Write(e.Payload.Bytes) // the browser has left
	return nil
}
