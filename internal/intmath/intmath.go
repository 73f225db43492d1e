// Package intmath is arithmetic on sizes, which are never negative.
package intmath

import "math"

// CeilDiv divides, rounding up.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// RoundUp returns the least multiple of unit that is at least n.
func RoundUp(n, unit int) int { return CeilDiv(n, unit) * unit }

// Product returns the number of elements in a shape.
func Product(sizes []int) int {
	n := 1
	for _, size := range sizes {
		n *= size
	}
	return n
}

// Fraction returns size*i/n, for i up to n, even if the product overflows an int.
func Fraction(size, i, n int) int { return size/n*i + int(int64(size%n)*int64(i)/int64(n)) }

// SaturatingAdd adds a size to a total, and stops at the largest int.
func SaturatingAdd(total, size int) int { return total + min(size, math.MaxInt-max(total, 0)) }

// Clamp converts a number from a file. Where an int has 32 bits, one too large for it stays too large to be a size or an axis.
func Clamp(n int64) int { return int(min(max(n, math.MinInt), math.MaxInt)) }

// GCD returns the greatest common divisor of two numbers that are not negative.
func GCD(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
