// Package files saves the reports that a command line asks for.
package files

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/report/page"
	"github.com/docket-ledger/docket/internal/report/sheet"
)

// Reports holds the path of each report that is wanted.
type Reports struct{ HTML, CSV string }

// Wanted reports whether any is.
func (r Reports) Wanted() bool { return r != Reports{} }

// Check refuses a report that would take the place of an input, or of the other report.
func (r Reports) Check(inputs ...string) error {
	if r.HTML != "" && r.CSV != "" && output.SameFile(r.HTML, r.CSV) {
		return errors.New("--html and --csv name the same file")
	}
	for _, input := range inputs {
		for _, path := range []string{r.HTML, r.CSV} {
			if path != "" && path != "-" && input != "" && output.SameFile(path, input) {
				return fmt.Errorf("the report would replace %s", input)
			}
		}
	}
	return nil
}

// Save writes each report through save.
func (r Reports) Save(a *audit.Audit, save func(path string, write func(io.Writer) error) error) error {
	one := func(path string, write func(io.Writer, *audit.Audit) error) error {
		if path == "" {
			return nil
		}
		return save(path, func(w io.Writer) error {
			buffered := bufio.NewWriterSize(w, 64<<10)
			return cmp.Or(write(buffered, a), buffered.Flush())
		})
	}
	return cmp.Or(one(r.HTML, page.Write), one(r.CSV, sheet.Write))
}
