package merkle_test

import (
	"fmt"
	"log"

	"github.com/docket-ledger/docket/merkle"
)

func Example() {
	a, b, c := merkle.HashLeaf([]byte("a")), merkle.HashLeaf([]byte("b")), merkle.HashLeaf([]byte("c"))
	edge, _ := merkle.Edge{}.Append(a, b, c)
	tree := edge.Tree(nil) // three leaves fill no tile, so none is stored

	head, err := tree.Head()
	if err != nil {
		log.Fatal(err)
	}
	path, err := tree.ProveInclusion(1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(merkle.CheckInclusion(head, 1, b, path))
	fmt.Println(merkle.CheckInclusion(head, 1, c, path))
	// Output:
	// <nil>
	// inclusion of leaf 1 among 3: the proof does not lead to the root
}
