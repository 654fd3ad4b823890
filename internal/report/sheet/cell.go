package sheet

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/docket-ledger/docket/internal/output"
)

// maxCell stays below the 32,767 characters of a cell in Excel.
const maxCell = 32_000

var (
	// plain is how text begins that no spreadsheet takes for a formula or a number.
	plain = regexp.MustCompile(`^[\pL{\[<]`)
	// converted is what begins with a letter and still becomes a date, an amount or a truth value.
	converted = regexp.MustCompile(`(?i)^((true|false) *$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ ./-]*\d|[a-z]{1,3} ?[\d.,]+$)`)
	// innerFormula would begin a cell of its own where the list separator is a semicolon.
	innerFormula = regexp.MustCompile(`;([ "]*[=+\-@])`)
)

// text returns recorded text as one line, led by an apostrophe wherever a spreadsheet might make something else of it.
func text(recorded string) string {
	cell := output.Clip(recorded, maxCell)
	if cell = innerFormula.ReplaceAllString(output.Line(cell), ";'$1"); len(cell) > maxCell+100 {
		// Escapes made it longer, by at most this factor.
		cell = innerFormula.ReplaceAllString(output.Line(output.Clip(recorded, maxCell/4)), ";'$1")
	}
	if cell != "" && (!plain.MatchString(cell) || converted.MatchString(cell)) {
		return "'" + cell
	}
	return cell
}

var (
	// quotedFormula is a JSON string that begins like a formula.
	quotedFormula = regexp.MustCompile(`^" *[=+\-@]`)
	// shortNumber is one that a spreadsheet holds without losing a digit.
	shortNumber = regexp.MustCompile(`^-?[\d.]{1,15}$`)
)

// data returns a payload as a cell. JSON stays JSON, with its own escapes in place of what a spreadsheet could act on.
func data(payload []byte) string {
	if !json.Valid(payload) {
		return text(string(payload))
	}
	cell := strings.TrimSpace(string(payload))
	switch {
	case shortNumber.MatchString(cell) && cell[0] == '-':
		return " " + cell
	case shortNumber.MatchString(cell):
		return cell
	case cell[0] == '-' || '0' <= cell[0] && cell[0] <= '9':
		// Only as a string does it keep its digits.
		cell = `"` + cell + `"`
	case output.Line(cell) != cell:
		cell = jsonLine(json.RawMessage(payload))
	}
	cell = withoutFormulas(cell)
	for kept := maxCell / 2; len(cell) > maxCell; kept /= 2 {
		begins := strings.ToValidUTF8(string(payload[:min(kept, len(payload))]), "")
		cell = withoutFormulas(jsonLine(cut{len(payload), begins}))
	}
	return cell
}

// cut stands for JSON that is too long for a cell.
type cut struct {
	Bytes  int    `json:"docket_cut_from_bytes"`
	Begins string `json:"begins"`
}

func jsonLine(value any) string {
	var line strings.Builder
	_ = output.JSONLine(&line, value) // it is valid, and a Builder takes everything
	return strings.TrimSuffix(line.String(), "\n")
}

// withoutFormulas relies on JSON having a semicolon only within a string.
func withoutFormulas(cell string) string {
	cell = innerFormula.ReplaceAllString(cell, `\u003b$1`)
	return quotedFormula.ReplaceAllStringFunc(cell, func(start string) string {
		return fmt.Sprintf(`%s\u%04x`, start[:len(start)-1], start[len(start)-1])
	})
}
