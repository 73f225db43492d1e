package upgrade

import "github.com/inlay/inlay/tensor"

// labelClasses handles the LabelEncoder that maps strings to their places in a
// list or back, according to the type of its input.
func labelClasses(r *rewrite) {
	classes := take[[]string](r, "classes_strings", nil)
	places := make([]int64, len(classes))
	for i := range places {
		places[i] = int64(i)
	}
	switch info := r.input(0).Info; info.DType {
	case tensor.String:
		r.set("keys_strings", classes)
		r.set("values_int64s", places)
		delete(r.Attributes, "default_string")
	case tensor.Int64:
		r.set("keys_int64s", places)
		r.set("values_strings", classes)
		delete(r.Attributes, "default_int64")
	default:
		r.fail("the input must be known to hold strings or int64, but is %v", info)
	}
}
