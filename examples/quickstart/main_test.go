package main

func Example() {
	main()
	// Unordered output:
	// receipt 0
	// receipt 1
	// receipt 2
	// receipt 3
	// receipt 4
	// receipt 5
	// receipt 6
	// receipt 7
	// receipt 8
	// receipt 9
}
