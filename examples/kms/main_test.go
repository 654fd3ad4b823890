package main

func Example() {
	main()
	// Output:
	// verified 1 run of example.com/agents
	// signed by a successor of the pinned key: true
}
