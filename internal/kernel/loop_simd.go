//go:build (amd64 || arm64) && !purego

package kernel

import "unsafe"

func (l *Loop) run(dst, a, b, c []byte, n int) int {
	if !useSIMD {
		return 0
	}
	return l.simd(unsafe.SliceData(dst), unsafe.SliceData(a), unsafe.SliceData(b), unsafe.SliceData(c), min(n, burst))
}

// loops starts with those that both architectures have.
var loops = map[string]Loop{
	"Not bool":         {notBoolSIMD, [4]uint8{1, 1}},
	"Not int8":         {notInt8SIMD, [4]uint8{1, 1}},
	"And int8":         {andInt8SIMD, [4]uint8{1, 1, 1}},
	"Or int8":          {orInt8SIMD, [4]uint8{1, 1, 1}},
	"Xor int8":         {xorInt8SIMD, [4]uint8{1, 1, 1}},
	"Add int8":         {addInt8SIMD, [4]uint8{1, 1, 1}},
	"Sub int8":         {subInt8SIMD, [4]uint8{1, 1, 1}},
	"Max int8":         {maxInt8SIMD, [4]uint8{1, 1, 1}},
	"Min int8":         {minInt8SIMD, [4]uint8{1, 1, 1}},
	"Equal int8":       {equalInt8SIMD, [4]uint8{1, 1, 1}},
	"NotEqual int8":    {notEqualInt8SIMD, [4]uint8{1, 1, 1}},
	"Less int8":        {lessInt8SIMD, [4]uint8{1, 1, 1}},
	"LessOrEqual int8": {lessOrEqualInt8SIMD, [4]uint8{1, 1, 1}},

	"Max uint8":         {maxUint8SIMD, [4]uint8{1, 1, 1}},
	"Min uint8":         {minUint8SIMD, [4]uint8{1, 1, 1}},
	"Less uint8":        {lessUint8SIMD, [4]uint8{1, 1, 1}},
	"LessOrEqual uint8": {lessOrEqualUint8SIMD, [4]uint8{1, 1, 1}},

	"Abs int32":         {absInt32SIMD, [4]uint8{4, 4}},
	"Neg int32":         {negInt32SIMD, [4]uint8{4, 4}},
	"Add int32":         {addInt32SIMD, [4]uint8{4, 4, 4}},
	"Sub int32":         {subInt32SIMD, [4]uint8{4, 4, 4}},
	"Mul int32":         {mulInt32SIMD, [4]uint8{4, 4, 4}},
	"Max int32":         {maxInt32SIMD, [4]uint8{4, 4, 4}},
	"Min int32":         {minInt32SIMD, [4]uint8{4, 4, 4}},
	"Equal int32":       {equalInt32SIMD, [4]uint8{1, 4, 4}},
	"NotEqual int32":    {notEqualInt32SIMD, [4]uint8{1, 4, 4}},
	"Less int32":        {lessInt32SIMD, [4]uint8{1, 4, 4}},
	"LessOrEqual int32": {lessOrEqualInt32SIMD, [4]uint8{1, 4, 4}},

	"Abs int64":         {absInt64SIMD, [4]uint8{8, 8}},
	"Neg int64":         {negInt64SIMD, [4]uint8{8, 8}},
	"Add int64":         {addInt64SIMD, [4]uint8{8, 8, 8}},
	"Sub int64":         {subInt64SIMD, [4]uint8{8, 8, 8}},
	"Max int64":         {maxInt64SIMD, [4]uint8{8, 8, 8}},
	"Min int64":         {minInt64SIMD, [4]uint8{8, 8, 8}},
	"Equal int64":       {equalInt64SIMD, [4]uint8{1, 8, 8}},
	"NotEqual int64":    {notEqualInt64SIMD, [4]uint8{1, 8, 8}},
	"Less int64":        {lessInt64SIMD, [4]uint8{1, 8, 8}},
	"LessOrEqual int64": {lessOrEqualInt64SIMD, [4]uint8{1, 8, 8}},

	"Abs float32":         {absFloat32SIMD, [4]uint8{4, 4}},
	"Floor float32":       {floorFloat32SIMD, [4]uint8{4, 4}},
	"Ceil float32":        {ceilFloat32SIMD, [4]uint8{4, 4}},
	"Equal float32":       {equalFloat32SIMD, [4]uint8{1, 4, 4}},
	"NotEqual float32":    {notEqualFloat32SIMD, [4]uint8{1, 4, 4}},
	"Less float32":        {lessFloat32SIMD, [4]uint8{1, 4, 4}},
	"LessOrEqual float32": {lessOrEqualFloat32SIMD, [4]uint8{1, 4, 4}},

	"Sqrt float64":        {sqrtFloat64SIMD, [4]uint8{8, 8}},
	"Add float64":         {addFloat64SIMD, [4]uint8{8, 8, 8}},
	"Sub float64":         {subFloat64SIMD, [4]uint8{8, 8, 8}},
	"Mul float64":         {mulFloat64SIMD, [4]uint8{8, 8, 8}},
	"Div float64":         {divFloat64SIMD, [4]uint8{8, 8, 8}},
	"Max float64":         {maxFloat64SIMD, [4]uint8{8, 8, 8}},
	"Min float64":         {minFloat64SIMD, [4]uint8{8, 8, 8}},
	"Equal float64":       {equalFloat64SIMD, [4]uint8{1, 8, 8}},
	"NotEqual float64":    {notEqualFloat64SIMD, [4]uint8{1, 8, 8}},
	"Less float64":        {lessFloat64SIMD, [4]uint8{1, 8, 8}},
	"LessOrEqual float64": {lessOrEqualFloat64SIMD, [4]uint8{1, 8, 8}},

	"Where 1": {where1SIMD, [4]uint8{1, 1, 1, 1}},
	"Where 2": {where2SIMD, [4]uint8{2, 1, 2, 2}},
	"Where 4": {where4SIMD, [4]uint8{4, 1, 4, 4}},
	"Where 8": {where8SIMD, [4]uint8{8, 1, 8, 8}},

	"uint8 to bool":      {uint8ToBoolSIMD, [4]uint8{1, 1}},
	"uint8 to int32":     {uint8ToInt32SIMD, [4]uint8{4, 1}},
	"uint8 to int64":     {uint8ToInt64SIMD, [4]uint8{8, 1}},
	"int8 to int32":      {int8ToInt32SIMD, [4]uint8{4, 1}},
	"int32 to bool":      {int32ToBoolSIMD, [4]uint8{1, 4}},
	"int32 to int8":      {int32ToInt8SIMD, [4]uint8{1, 4}},
	"int32 to int64":     {int32ToInt64SIMD, [4]uint8{8, 4}},
	"int32 to float32":   {int32ToFloat32SIMD, [4]uint8{4, 4}},
	"int32 to float64":   {int32ToFloat64SIMD, [4]uint8{8, 4}},
	"int64 to bool":      {int64ToBoolSIMD, [4]uint8{1, 8}},
	"int64 to int32":     {int64ToInt32SIMD, [4]uint8{4, 8}},
	"int64 to float64":   {int64ToFloat64SIMD, [4]uint8{8, 8}},
	"float32 to bool":    {float32ToBoolSIMD, [4]uint8{1, 4}},
	"float32 to int8":    {float32ToInt8SIMD, [4]uint8{1, 4}},
	"float32 to int32":   {float32ToInt32SIMD, [4]uint8{4, 4}},
	"float32 to int64":   {float32ToInt64SIMD, [4]uint8{8, 4}},
	"float32 to float64": {float32ToFloat64SIMD, [4]uint8{8, 4}},
	"float64 to float32": {float64ToFloat32SIMD, [4]uint8{4, 8}},
}
