// Package recipes holds the code that the guides in docs show, so that it is
// compiled and tested. It is there to be copied, not imported.
package recipes
