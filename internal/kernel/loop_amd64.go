//go:build !purego

package kernel

import "maps"

func init() { maps.Copy(loops, amd64Loops) }

var amd64Loops = map[string]Loop{
	"Div int32":         {divInt32SIMD, [4]uint8{4, 4, 4}},
	"Rem int32":         {remInt32SIMD, [4]uint8{4, 4, 4}},
	"Mod int32":         {modInt32SIMD, [4]uint8{4, 4, 4}},
	"Mul int64":         {mulInt64SIMD, [4]uint8{8, 8, 8}},
	"Div int64":         {divInt64SIMD, [4]uint8{8, 8, 8}},
	"Rem int64":         {remInt64SIMD, [4]uint8{8, 8, 8}},
	"Mod int64":         {modInt64SIMD, [4]uint8{8, 8, 8}},
	"Pow float32":       {powFloat32SIMD, [4]uint8{4, 4, 8}},
	"Sign float32":      {signFloat32SIMD, [4]uint8{4, 4}},
	"Sin float32":       {sinFloat32SIMD, [4]uint8{4, 4}},
	"Cos float32":       {cosFloat32SIMD, [4]uint8{4, 4}},
	"Tan float32":       {tanFloat32SIMD, [4]uint8{4, 4}},
	"Atan float32":      {atanFloat32SIMD, [4]uint8{4, 4}},
	"HalfPower float32": {halfPowerFloat32SIMD, [4]uint8{4, 4}},
	"int64 to float32":  {int64ToFloat32SIMD, [4]uint8{4, 8}},
}
