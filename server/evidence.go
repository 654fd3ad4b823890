package server

import (
	"io"

	"github.com/docket-ledger/docket/ledger"
)

func (x *exchange) checkpoint() (any, error) {
	note, err := x.tenant.ledger.Checkpoint(x.ctx)
	return x.sendWhole(textType, note, err)
}

func (x *exchange) trust() (any, error) {
	text, err := x.tenant.ledger.TrustFile()
	return x.sendWhole(textType, []byte(text), err)
}

func (x *exchange) receipt() (any, error) {
	prove, mediaType := x.tenant.ledger.Receipt, textType
	if x.flag("cose") {
		prove, mediaType = x.tenant.ledger.COSEReceipt, "application/cose"
	}
	if x.wrong != nil {
		return nil, x.wrong
	}
	receipt, err := prove(x.ctx, x.run, x.seq)
	return x.sendWhole(mediaType, receipt, err)
}

func (x *exchange) capsule() (_ any, err error) {
	selection := ledger.Selection{All: x.flag("all"), Withhold: x.flag("withhold"), Notes: x.flag("notes"), Compact: x.flag("compact")}
	for _, run := range x.query["run"] {
		selection.Runs = append(selection.Runs, x.parseNumber("run", run))
	}
	if x.query.Has("from") {
		selection.From = []byte(x.query.Get("from"))
	}
	since, until := x.instant("since"), x.instant("until")
	if x.wrong != nil {
		return nil, x.wrong
	}
	if err := x.reserveForExport(selection); err != nil {
		return nil, err
	}
	if x.query.Has("since") || x.query.Has("until") {
		if selection.Begin, selection.End, err = x.tenant.ledger.Interval(since, until); err != nil {
			return nil, err
		}
	}
	_, err = x.tenant.ledger.Export(x.ctx, x.download(), selection)
	return nil, err
}

func (x *exchange) reserveForExport(selection ledger.Selection) error {
	of := costOfReading
	if selection.Withhold {
		of = costOfOpening
	}
	if len(selection.Runs) == 0 {
		return x.reserveForLog(0, of)
	}
	for _, run := range selection.Runs {
		if err := x.reserveFor(run, of); err != nil {
			return err
		}
	}
	return nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

// download becomes the answer with its first byte. Until then the answer can still be an error.
func (x *exchange) download() io.Writer {
	return writerFunc(func(data []byte) (int, error) {
		if !x.answering {
			setType(x.w, bytesType)
			x.answering = true
		}
		n, err := x.w.Write(data)
		if err != nil {
			return n, errReaderGone
		}
		return n, nil
	})
}
