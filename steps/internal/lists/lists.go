// Package lists has what package slices lacks.
package lists

import "strings"

// Distinct drops repeats and zero values, and keeps the order. If nothing is left, it is nil.
func Distinct[T comparable](all []T) (kept []T) {
	var zero T
	seen := map[T]bool{zero: true}
	for _, item := range all {
		if !seen[item] {
			seen[item] = true
			kept = append(kept, item)
		}
	}
	return kept
}

// Filter returns the items for which keep is true, and leaves all unchanged. If there are none, it is nil.
func Filter[S ~[]T, T any](all S, keep func(T) bool) (kept S) {
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Join is strings.Join for any string type.
func Join[T ~string](words []T, separator string) string {
	plain := make([]string, len(words))
	for i, word := range words {
		plain[i] = string(word)
	}
	return strings.Join(plain, separator)
}
