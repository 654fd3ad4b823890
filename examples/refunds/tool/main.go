// Command tool pays a refund by writing a file, inside the sandbox. It is built for WASI.
package main

import (
	"fmt"
	"os"

	"github.com/docket-ledger/docket/engine/sandbox/guest"
)

type refund struct {
	Order  string `json:"order"`
	Amount int    `json:"amount"`
}

func main() {
	guest.Main(func(r refund) (map[string]string, error) {
		// The file is named by the call's key, so a repeat pays nothing more.
		receipt := guest.IdempotencyKey()[:16]
		err := os.WriteFile("/payments/"+receipt+".txt", fmt.Appendf(nil, "%d for order %s\n", r.Amount, r.Order), 0o644)
		return map[string]string{"receipt": receipt}, err
	})
}
