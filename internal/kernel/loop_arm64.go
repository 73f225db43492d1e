//go:build !purego

package kernel

var loops map[string]Loop
