package main

// The values are 3*SiLU(1) and 3*SiLU(-2).
func Example() {
	main()
	// Output:
	// host [2.1932 -0.7152]
	// ipu2 [2.1932 -0.7152]
}
