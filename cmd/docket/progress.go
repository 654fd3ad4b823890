package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/docket-ledger/docket/internal/output"
)

// progress keeps one line on a terminal up to date. Work that ends within its first beat shows nothing.
type progress struct {
	mu    sync.Mutex
	text  string
	shown bool
	stop  func()
}

func newProgress() *progress {
	p := &progress{stop: func() {}}
	if !isTerminal(os.Stderr) {
		return p
	}
	done := make(chan struct{})
	p.stop = func() { close(done); p.clear() }
	go func() {
		for start := time.Now(); ; {
			select {
			case <-time.After(250 * time.Millisecond):
				p.draw(time.Since(start))
			case <-done:
				return
			}
		}
	}()
	return p
}

func (p *progress) set(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text = text
}

func (p *progress) draw(elapsed time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.text != "" {
		p.shown = true
		fmt.Fprintf(os.Stderr, "\r\x1b[K%3.0fs  %.70s", elapsed.Seconds(), output.Line(p.text))
	}
}

// clear frees the line for other output, until the next set.
func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	p.text, p.shown = "", false
}
