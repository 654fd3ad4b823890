package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"text/tabwriter"
)

type unit string

const (
	seconds       unit = "s"
	perSecond     unit = "events/s"
	bytesPerEvent unit = "B/event"
	mebibytes     unit = "MiB"
)

func (u unit) format(value float64) string {
	switch {
	case u != seconds:
		return fmt.Sprintf("%.0f %s", value, u)
	case value < 1e-5:
		return fmt.Sprintf("%.2f µs", value*1e6)
	case value < 1e-3:
		return fmt.Sprintf("%.0f µs", value*1e6)
	}
	return fmt.Sprintf("%.2f ms", value*1e3)
}

// row is one ratio of two medians, and what it has to reach.
type row struct {
	Name   string  `json:"name"`
	Ratio  float64 `json:"ratio"`
	Target float64 `json:"target"`
	Met    bool    `json:"met"`
	// Bound is "at least" where a higher ratio is better, and otherwise "at most".
	Bound  string  `json:"bound"`
	Docket float64 `json:"docket"`
	Peer   float64 `json:"peer"`
	Unit   unit    `json:"unit"`
}

// atMost adds a row for Docket's cost, as a multiple of the peer's.
func (b *bench) atMost(name string, docket, peer float64, u unit, target float64) {
	ratio := docket / peer
	b.rows = append(b.rows, row{name, ratio, target, ratio <= target, "at most", docket, peer, u})
}

// atLeast adds a row for how many times as fast as the peer Docket is.
func (b *bench) atLeast(name string, docket, peer float64, u unit, target float64) {
	ratio := docket / peer
	if u == seconds {
		ratio = peer / docket
	}
	b.rows = append(b.rows, row{name, ratio, target, ratio >= target, "at least", docket, peer, u})
}

func printJSON(w io.Writer, rows []row) error {
	for _, r := range rows {
		if err := json.NewEncoder(w).Encode(r); err != nil {
			return err
		}
	}
	return nil
}

func printTable(w io.Writer, rows []row) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WORK\tDOCKET\tAGAINST\tRATIO\tTARGET\t")
	for _, r := range rows {
		verdict := "met"
		if !r.Met {
			verdict = "NOT MET"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%.2f\t%s %g\t%s\n", r.Name, r.Unit.format(r.Docket), r.Unit.format(r.Peer), r.Ratio, r.Bound, r.Target, verdict)
	}
	return table.Flush()
}

// roughly writes a count as 1M or 102K.
func roughly(n int) string {
	switch {
	case n >= 1e6:
		return fmt.Sprintf("%.0fM", math.Round(float64(n)/1e6))
	case n >= 1e3:
		return fmt.Sprintf("%.0fK", math.Round(float64(n)/1e3))
	}
	return strconv.Itoa(n)
}
