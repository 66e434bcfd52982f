// Package argument checks what is passed to the queues' constructors.
package argument

import "reflect"

// IsNil reports whether v is nil or holds a nil pointer. The second kind passes
// a comparison with nil, and would fail only on first use, far from its cause.
func IsNil(v any) bool {
	value := reflect.ValueOf(v)
	return v == nil || value.Kind() == reflect.Pointer && value.IsNil()
}
