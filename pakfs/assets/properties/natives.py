"""The common structs that have a binary form of their own. Nothing marks them, so they are known by name."""

from pakfs.assets.properties.containers import Array
from pakfs.assets.properties.cursor import Json
from pakfs.assets.properties.instanced import InlineStruct, InstancedStruct
from pakfs.assets.properties.records import (
    Condition,
    Field,
    Numbers,
    Padding,
    Record,
    Skipped,
    changed,
    constant,
    fields,
    properties,
    since,
)
from pakfs.assets.properties.scalars import (
    BOOL32,
    F32,
    F64,
    GUID,
    I64,
    INT,
    NAME,
    REF,
    SOFT_PATH,
    STRING,
    U8,
    U16,
    U32,
    U64,
    Float,
)
from pakfs.assets.properties.serializer import Editor, Serializer
from pakfs.unreal.binary import I32

COOKED = constant("_cooked", I32.pack(1))
_COLOR = Numbers(U8, "B G R A")
_LINEAR_COLOR = Numbers(F32, "R G B A")
_FRAME_RATE = Numbers(INT, "Numerator Denominator")


class _CurveKey(Record):
    def check_many(self, editor: Editor, values: list[Json]) -> None:
        times = [float(editor.as_shown(key["Time"], at, "Time")) for at, key in enumerate(values)]
        if times != sorted(times):
            editor.warn("the keys are not in order of Time, which the engine takes for granted")


def _geometry(real: Float) -> dict[str, Serializer]:
    vector, vector2, vector4 = Numbers(real, "X Y Z"), Numbers(real, "X Y"), Numbers(real, "X Y Z W")
    return {
        "Vector": vector,
        "Vector2D": vector2,
        "Vector4": vector4,
        "Quat": vector4,
        "Plane": vector4,
        "Rotator": Numbers(real, "Pitch Yaw Roll"),
        "Box": Record(*fields(vector, "Min Max"), Field("IsValid", U8)),
        "Box2D": Record(*fields(vector2, "Min Max"), Field("bIsValid", U8)),
        "Matrix": Record(*fields(vector4, "XPlane YPlane ZPlane WPlane")),
        "Sphere": Record(Field("Center", vector), Field("W", real)),
        "TwoVectors": Record(*fields(vector, "v1 v2")),
        "CapsuleShape": Record(
            Field("Center", vector),
            Field("Radius", real),
            Field("Orientation", vector),
            Field("Length", real),
        ),
    }


SINGLE, _DOUBLE = _geometry(F32), _geometry(F64)
_SIZED_NAMES = {  # what comes before the `f` or `d` of the types that have one precision in every release
    "Vector2": "Vector2D",
    "Vector3": "Vector",
    "Vector4": "Vector4",
    "Quat4": "Quat",
    "Plane4": "Plane",
    "Rotator3": "Rotator",
    "Box2": "Box2D",
    "Box3": "Box",
    "Matrix44": "Matrix",
    "Sphere3": "Sphere",
}
# The two parts of a name such as `IntVector2`.
_INTEGERS = {"Int": INT, "Int32": INT, "Uint": U32, "Uint32": U32, "Int64": I64, "UInt64": U64, "Uint64": U64}
_AXES = {"Point": "X Y", "Vector2": "X Y", "Vector": "X Y Z", "Vector4": "X Y Z W"}


_EXPRESSION_INPUT = Record(
    Field("Expression", REF, lambda cursor, _: cursor.since[5, 1] or not cursor.cooked),
    Field("OutputIndex", INT),
    Field("InputName", changed(STRING, (4, 19), NAME)),
    *fields(INT, "Mask MaskR MaskG MaskB MaskA"),
    Field("ExpressionName", NAME, lambda cursor, _: cursor.cooked and not cursor.since[5, 2]),
)


def _material_input(value: Serializer) -> Record:
    return Record(*_EXPRESSION_INPUT.fields, Field("UseConstant", BOOL32), Field("Constant", value))


def _channel(real: Float, key_size: int) -> Record:
    key = Record(
        Field("Value", real),
        *fields(F32, "ArriveTangent LeaveTangent ArriveTangentWeight LeaveTangentWeight"),
        Field("TangentWeightMode", U8),
        Field("_gap", Padding(3), default=bytes(3)),
        *fields(U8, "InterpMode TangentMode"),
        Field("_end", Padding(2), default=bytes(2)),
    )
    return Record(
        *fields(U8, "PreInfinityExtrap PostInfinityExtrap"),
        constant("_time_size", I32.pack(4)),
        Field("Times", Array(INT)),
        constant("_key_size", I32.pack(key_size)),
        Field("Values", Array(key)),
        Field("DefaultValue", real),
        Field("bHasDefaultValue", BOOL32),
        Field("TickResolution", _FRAME_RATE),
        Field("bShowCurve", BOOL32, since(5, 0)),
    )


def evaluation_tree(name: str, *item_sizes: int) -> Skipped:
    """Return a sequence's tree: the root and three arrays that all trees have, then arrays of its items."""
    return Skipped(name, Padding(26), *(Array(Padding(size)) for size in (12, 26, 12, *item_sizes)))


def _per_quality(value: Serializer) -> Record:
    levels = Array(Record(Field("Key", INT), Field("Value", value)))
    return Record(
        Field("_cooked", BOOL32, default=I32.pack(1)), Field("Default", value), Field("PerQuality", levels)
    )


_NO_FACE: Condition = lambda _, values: values.get("FontFaceAsset") is None  # noqa: E731
_BOUND = Record(Field("Type", U8), Field("Value", INT))
_VARIABLE = Field("Name", NAME), Field("TypeDef", properties("NiagaraTypeDefinition"))
SAMPLER = Record(Field("Prob", Array(F32)), Field("Alias", Array(INT)), Field("TotalWeight", F32))

COMMON_STRUCTS: dict[str, Serializer] = {
    **{name: changed(SINGLE[name], (5, 0), _DOUBLE[name]) for name in SINGLE},
    **{f"{stem}f": SINGLE[name] for stem, name in _SIZED_NAMES.items()},
    **{f"{stem}d": _DOUBLE[name] for stem, name in _SIZED_NAMES.items()},
    "DeprecateSlateVector2D": SINGLE["Vector2D"],
    **{
        f"Vector_NetQuantize{kind}": changed(
            SINGLE["Vector"], (5, 0), properties(f"Vector_NetQuantize{kind}")
        )
        for kind in ("", "10", "100", "Normal")
    },
    "Color": _COLOR,
    "LinearColor": _LINEAR_COLOR,
    **{stem + shape: Numbers(_INTEGERS[stem], _AXES[shape]) for stem in _INTEGERS for shape in _AXES},
    "Guid": GUID,
    **dict.fromkeys(("DateTime", "Timespan"), Numbers(I64, "Ticks")),
    "FrameNumber": Numbers(INT, "Value"),
    **dict.fromkeys(
        ("SoftObjectPath", "SoftClassPath", "StringAssetReference", "StringClassReference"), SOFT_PATH
    ),
    "GameplayTagContainer": Array(NAME),
    "RichCurveKey": _CurveKey(
        *fields(U8, "InterpMode TangentMode TangentWeightMode"),
        *fields(F32, "Time Value ArriveTangent ArriveTangentWeight LeaveTangent LeaveTangentWeight"),
    ),
    "SimpleCurveKey": _CurveKey(*fields(F32, "Time Value")),
    "NameCurveKey": _CurveKey(Field("Time", F32), Field("Value", NAME)),
    "StringCurveKey": _CurveKey(Field("Time", F32), Field("Value", STRING)),
    "KeyHandleMap": Record(),
    "PerPlatformFloat": Record(COOKED, Field("Default", F32)),
    "PerPlatformInt": Record(COOKED, Field("Default", INT)),
    "PerPlatformBool": Record(COOKED, Field("Default", BOOL32)),
    "PerPlatformFrameRate": Record(COOKED, Field("Default", _FRAME_RATE)),
    "PerQualityLevelInt": _per_quality(INT),
    "PerQualityLevelFloat": _per_quality(F32),
    "NavAgentSelector": Numbers(U32, "PackedBits"),
    "InstancedStruct": InstancedStruct(),
    "SmartName": Record(
        Field("DisplayName", NAME), Field("UID", U16, lambda cursor, _: not cursor.since[4, 17])
    ),
    "FontData": Record(
        COOKED,
        Field("FontFaceAsset", REF),
        Field("FontFilename", STRING, _NO_FACE),
        Field("Hinting", U8, _NO_FACE),
        Field("LoadingPolicy", U8, _NO_FACE),
        Field("SubFaceIndex", INT, since(4, 20)),
    ),
    "FontCharacter": Record(
        *fields(INT, "StartU StartV USize VSize"), Field("TextureIndex", U8), Field("VerticalOffset", INT)
    ),
    "SkeletalMeshSamplingLODBuiltData": SAMPLER,
    **dict.fromkeys(("ExpressionInput", "MaterialAttributesInput"), _EXPRESSION_INPUT),
    "ColorMaterialInput": _material_input(changed(_COLOR, (5, 6), _LINEAR_COLOR)),
    "ScalarMaterialInput": _material_input(F32),
    "VectorMaterialInput": _material_input(SINGLE["Vector"]),
    "Vector2MaterialInput": _material_input(SINGLE["Vector2D"]),
    "NiagaraVariableBase": Record(*_VARIABLE),
    "NiagaraVariableWithOffset": Record(*_VARIABLE, Field("Offset", INT)),
    "NiagaraVariable": Record(*_VARIABLE, Field("VarData", Array(U8))),
    "MovieSceneFrameRange": Record(*fields(_BOUND, "LowerBound UpperBound")),
    **dict.fromkeys(("MovieSceneSequenceID", "MovieSceneTrackIdentifier"), Numbers(U32, "Value")),
    "MovieSceneEvaluationKey": Numbers(U32, "SequenceID TrackIdentifier SectionIndex"),
    "MovieSceneFloatChannel": _channel(F32, 28),
    "MovieSceneDoubleChannel": _channel(F64, 32),
    **dict.fromkeys(
        (
            "MovieSceneEvalTemplatePtr",
            "MovieSceneTrackImplementationPtr",
            "MovieSceneSequenceInstanceDataPtr",
        ),
        InlineStruct(),
    ),
    "MovieSceneEvaluationFieldEntityTree": evaluation_tree("MovieSceneEvaluationFieldEntityTree", 8),
    "MovieSceneSubSequenceTree": evaluation_tree("MovieSceneSubSequenceTree", 5),
    "MovieSceneTimeWarpVariant": Record(constant("_is_fixed", I32.pack(1)), Field("PlayRate", F64)),
    "Spline": Record(constant("_form", b"\0")),
}
