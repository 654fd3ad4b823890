package projections

import (
	"math"
	"testing"

	"github.com/docket-ledger/docket/event"
)

func TestWholeNumbersAgreeWithTheEntropyFormula(t *testing.T) {
	loops := 0
	for size := 8; size <= event.MaxLoopWindow; size++ {
		for _, rare := range [][]int{{1}, {2}, {3}, {4}, {1, 1}, {2, 1}, {1, 1, 1}} {
			window, entropy := make([]event.Hash, 0, size), 0.0
			add := func(count int) {
				for kind := byte(len(window)); count > 0 && len(window) < cap(window); count-- {
					window = append(window, event.Hash{kind})
				}
			}
			common := size
			for _, count := range rare {
				common -= count
			}
			for _, count := range append(rare, common) {
				add(count)
				share := float64(count) / float64(size)
				entropy -= share * math.Log2(share)
			}
			got := entropyBelowATenth(window)
			if got != (entropy < 0.1) {
				t.Errorf("%d actions, %v of them rare: %t at %f bit", size, rare, got, entropy)
			}
			if got {
				loops++
			}
		}
	}
	if loops == 0 {
		t.Error("no window was a loop")
	}
}
