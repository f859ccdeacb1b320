"""The rarer structs with a binary form of their own, and the table of all native structs.

These layouts are as CUE4Parse reads them. Only MIDI events and empty property bags were seen in real files.
"""

from pakfs.assets.mappings import type_at
from pakfs.assets.properties.containers import Array, Optional
from pakfs.assets.properties.cursor import DecodeError, Json, MissingSchemaError
from pakfs.assets.properties.instanced import read_instance, with_type
from pakfs.assets.properties.natives import COMMON_STRUCTS, COOKED, SAMPLER, SINGLE, evaluation_tree
from pakfs.assets.properties.records import (
    Chosen,
    Condition,
    Field,
    Numbers,
    Padding,
    ReadOnly,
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
    Float,
)
from pakfs.assets.properties.serializer import Cursor, Serializer, Undecoded
from pakfs.unreal.binary import I32

_VECTOR, _VECTOR4, _QUAT = (COMMON_STRUCTS[name] for name in ("Vector", "Vector4", "Quat"))
_LOCATORS = {
    "actor": "DirectPathObjectLocator",
    "animinst": "DirectPathObjectLocator",
    "subobj": "SubObjectLocator",
}
_SHADER_STRUCT, _SHADER_VECTOR, _SHADER_MATRIX = 4, 1, 2
_MIDI_STANDARD, _MIDI_TEMPO, _MIDI_METER, _MIDI_TEXT = 1, 2, 4, 8
_DIRECT_PANNING = 4
_LEFT_AS_BYTES = ("ClothLODData", "EdGraphPinType")


def _is(name: str, value: Json) -> Condition:
    return lambda _, values: values.get(name) == value


def _point_array() -> Skipped:
    """Return a count, and for each member of a point: a count, the value of all, and the value of each."""
    members = (Padding(size) for size in (80, 4, 24, 24, 32, 4, 4, 8))
    return Skipped("PCGPointArray", INT, *(part for each in members for part in (INT, each, Array(each))))


def _has_bit(bit: int) -> Condition:
    return lambda _, values: isinstance(mask := values.get("_mask"), int) and bool(mask >> bit & 1)


def _transform(quat: Serializer, vector: Serializer) -> Record:
    return Record(Field("Rotation", quat), *fields(vector, "Translation Scale3D"))


def _channel_value(real: Float) -> Record:
    """Return a key of a sequence's channel, as a property of its own. The order changed with UE 4.25."""
    return Record(
        Field("Value", real),
        *fields(F32, "ArriveTangent LeaveTangent ArriveTangentWeight LeaveTangentWeight"),
        *fields(U8, "TangentWeightMode InterpMode TangentMode"),
        Field("_end", Padding(1), default=bytes(1)),
    )


def _bulk_array(name: str, element: Serializer, size: int) -> tuple[Field, Field]:
    return constant(f"_{name}_size", I32.pack(size)), Field(name, Array(element))


def _structs(cursor: Cursor, path: str | None, count: int) -> list[Json]:
    return cursor.schemas.properties(type_at(path)).read_many(cursor, count) if path else []


def _attribute_curve(cursor: Cursor) -> Json:
    times, path = Array(F32).read(cursor), SOFT_PATH.read(cursor)
    return {"Times": times, "ScriptStructPath": path, "Values": _structs(cursor, path, len(times))}


def _cache_event_track(cursor: Cursor) -> Json:
    track = properties("CacheEventTrack").read(cursor)
    path, times = track.get("Struct"), track.get("TimeStamps", [])
    if not isinstance(path, str | None) or not isinstance(times, list):
        raise DecodeError("a cache's event track is malformed")
    return {**track, "Events": _structs(cursor, path, len(times))}


def _instances(cursor: Cursor) -> Json:
    cursor.take(1)  # a version
    instances = [(path, read_instance(cursor, path)) for path in Array(REF).read(cursor)]
    return [with_type(path, stored.value) if stored else None for path, stored in instances]


def _locator(cursor: Cursor) -> Json:
    kind = cursor.name()
    if kind == "None":
        return None
    if kind not in _LOCATORS:
        raise MissingSchemaError(f"pakfs does not know the layout of an object locator of the kind {kind}")
    return {"FragmentType": kind, **properties(_LOCATORS[kind]).read(cursor)}


_NOT_STRUCT: Condition = lambda _, values: values.get("Type") != _SHADER_STRUCT  # noqa: E731
_SHADER_TYPE: Serializer = Record(
    Field("Type", U8),
    Field("bIsDynamicArray", BOOL32, since(5, 1)),
    Field("Name", NAME, _is("Type", _SHADER_STRUCT)),
    Field(
        "StructElements",
        Array(Record(Field("Name", NAME), Field("Type", Chosen(lambda _: _SHADER_TYPE)))),
        _is("Type", _SHADER_STRUCT),
    ),
    Field("DimensionType", U8, _NOT_STRUCT),
    Field("VectorElemCount", U8, _is("DimensionType", _SHADER_VECTOR)),
    *fields(U8, "MatrixRowCount MatrixColumnCount", _is("DimensionType", _SHADER_MATRIX)),
)
_VARIADICS = Array(Record(Field("Name", NAME), Field("UnderlyingType", REF)))
_GPU_FUNCTION = Record(
    Field("DefinitionName", NAME),
    Field("InstanceName", STRING),
    Field("Specifiers", Array(Record(*fields(NAME, "Key Value")))),
    Field("VariadicInputs", _VARIADICS, since(5, 2)),
    Field("VariadicOutputs", _VARIADICS, since(5, 2)),
    Field("MiscUsageBitMask", U16, since(5, 6)),
)
_BAG_MEMBER = Record(
    Field("_type", REF),
    Field("_id", GUID),
    Field("_name", NAME),
    Field("_kind", U8),
    Field("_containers", ReadOnly("list", lambda cursor: len(cursor.take(cursor.take(1)[0])))),
    constant("_has_metadata", bytes(4)),
)
_BAG = Optional(Record(Field("_members", Array(_BAG_MEMBER)), Field("_values", Array(U8))))
_SKIN_DATA = Array(Padding(64))
_SECTION_DATA = Array(properties("SectionEvaluationData"))
_HAS_ID: Condition = lambda _, values: bool(values.get("Size"))  # noqa: E731

NATIVE_STRUCTS: dict[str, Serializer] = {
    **COMMON_STRUCTS,
    "Transform3f": _transform(SINGLE["Quat"], SINGLE["Vector"]),
    "PerPlatformFString": Record(COOKED, Field("Default", STRING)),
    **dict.fromkeys(
        ("PerPlatformERigLogicFloatingPointType", "PerPlatformERigLogicCalculationType"),
        COMMON_STRUCTS["PerPlatformInt"],
    ),
    "UniqueNetIdRepl": Record(
        Field("Size", INT), Field("Type", NAME, _HAS_ID), Field("Contents", STRING, _HAS_ID)
    ),
    "CompressedRichCurve": Skipped("CompressedRichCurve", Padding(8), Array(U8)),
    # Animation and meshes
    "AnimationAttributeIdentifier": Record(
        *fields(NAME, "Name BoneName"), Field("BoneIndex", INT), Field("ScriptStructPath", SOFT_PATH)
    ),
    "AttributeCurve": ReadOnly("AttributeCurve", _attribute_curve),
    "RawAnimSequenceTrack": Record(
        *_bulk_array("PosKeys", SINGLE["Vector"], 12),
        *_bulk_array("RotKeys", SINGLE["Quat"], 16),
        *_bulk_array("ScaleKeys", SINGLE["Vector"], 12),
    ),
    "SkeletalMeshSamplingRegionBuiltData": Record(
        *fields(Array(INT), "TriangleIndices BoneIndices"),
        Field("AreaWeightedSampler", SAMPLER),
        Field("Vertices", Array(INT), since(4, 21)),
    ),
    "ClothLODDataCommon": Skipped(
        "ClothLODDataCommon", properties("ClothLODDataCommon"), _SKIN_DATA, _SKIN_DATA
    ),
    "ClothTetherData": Skipped("ClothTetherData", properties("ClothTetherData"), Array(Array(Padding(12)))),
    "CacheEventTrack": ReadOnly("CacheEventTrack", _cache_event_track),
    # Materials, shaders and effects
    "MaterialOverrideNanite": changed(
        Record(
            Field("OverrideMaterialRef", SOFT_PATH),
            Field("bEnableOverride", BOOL32),
            Field("OverrideMaterial", REF),
        ),
        (5, 3),
        Record(
            COOKED, Field("OverrideMaterial", REF), Field("Properties", properties("MaterialOverrideNanite"))
        ),
    ),
    "MaterialLayersFunctionsTree": Record(
        Field("Nodes", Array(Numbers(INT, "Parent NextSibling ChildrenHead Spare"))),
        Field("Payloads", Array(Numbers(INT, "Layer Blend"))),
        Field("Root", INT),
    ),
    "ShaderValueTypeHandle": _SHADER_TYPE,
    "NiagaraDataChannelVariable": COMMON_STRUCTS["NiagaraVariableBase"],
    "NiagaraDataInterfaceGPUParamInfo": Record(
        *fields(STRING, "DataInterfaceHLSLSymbol DIClassName"),
        Field("GeneratedFunctions", Array(_GPU_FUNCTION), since(4, 25)),
    ),
    # Level sequences
    "MovieSceneFloatValue": changed(Undecoded("MovieSceneFloatValue"), (4, 25), _channel_value(F32)),
    "MovieSceneDoubleValue": _channel_value(F64),
    "MovieSceneSegmentIdentifier": Numbers(INT, "IdentifierIndex"),
    "MovieSceneSegment": Skipped(
        "MovieSceneSegment",
        Padding(10),
        changed(Record(), (4, 19), Padding(8)),
        _SECTION_DATA,
    ),
    "MovieSceneEventParameters": Skipped("MovieSceneEventParameters", SOFT_PATH, Array(U8)),
    "MovieSceneTrackFieldData": evaluation_tree("MovieSceneTrackFieldData", 4),
    "MovieSceneSubSectionFieldData": evaluation_tree("MovieSceneSubSectionFieldData", 21),
    "SectionEvaluationDataTree": Skipped("SectionEvaluationDataTree", evaluation_tree(""), _SECTION_DATA),
    "LevelSequenceObjectReferenceMap": Array(
        Record(*fields(GUID, "Key ObjectId"), Field("ObjectPath", STRING))
    ),
    "UniversalObjectLocatorFragment": ReadOnly("UniversalObjectLocatorFragment", _locator),
    # Structs that hold other structs
    **{name: ReadOnly(name, _instances) for name in ("InstancedStructContainer", "InstancedStructArray")},
    **{name: Skipped(name, _BAG) for name in ("InstancedPropertyBag", "RigVMPropertyBag")},
    "InstancedOverridablePropertyBag": Skipped("InstancedOverridablePropertyBag", _BAG, Array(GUID)),
    "StateTreeInstanceData": changed(
        properties("StateTreeInstanceData"), (5, 4), properties("StateTreeInstanceStorage")
    ),
    "WorldConditionQueryDefinition": Record(
        Field("Properties", properties("WorldConditionQueryDefinition")),
        Field("SharedDefinition", Optional(properties("WorldConditionQuerySharedDefinition"))),
    ),
    "DataCacheDuplicatedObjectData": Skipped(
        "DataCacheDuplicatedObjectData", U8, STRING, STRING, NAME, U32, Array(U8)
    ),
    # Only an empty one can be skipped.
    "ControlRigOverrideContainer": Skipped("ControlRigOverrideContainer", BOOL32, Padding(4, bytes(4))),
    # Music
    "MidiEvent": Record(
        Field("Tick", INT),
        Field("Type", U8),
        *fields(U8, "Status Data1 Data2", _is("Type", _MIDI_STANDARD)),
        Field("MicsPerQuarterNoteH", U8, _is("Type", _MIDI_TEMPO)),
        Field("MicsPerQuarterNoteL", U16, _is("Type", _MIDI_TEMPO)),
        *fields(U8, "Numerator Denominator", _is("Type", _MIDI_METER)),
        Field("TextType", U8, _is("Type", _MIDI_TEXT)),
        Field("TextIndex", U16, _is("Type", _MIDI_TEXT)),
    ),
    "PannerDetails": Record(
        *fields(U8, "Version Mode"),
        Field("ChannelAssignment", U8, _is("Mode", _DIRECT_PANNING)),
        *fields(F32, "Pan EdgeProximity", lambda _, values: values.get("Mode") != _DIRECT_PANNING),
    ),
    "TypedParameter": Skipped("TypedParameter", U8, INT, Array(U8)),
    # Procedural content
    "PCGPointArray": _point_array(),
    "PCGDataPtrWrapper": Record(Field("Data", REF)),
    "PCGPoint": changed(
        properties("PCGPoint"),
        (5, 4),
        Record(
            Field("_mask", U8),
            Field("Transform", _transform(_QUAT, _VECTOR)),
            Field("Density", F32, _has_bit(0)),
            Field("BoundsMin", _VECTOR, _has_bit(1)),
            Field("BoundsMax", _VECTOR, _has_bit(2)),
            Field("Color", _VECTOR4, _has_bit(3)),
            Field("Steepness", F32, _has_bit(4)),
            Field("Seed", INT, _has_bit(5)),
            Field("MetadataEntry", I64, _has_bit(6)),
        ),
    ),
    **{name: Undecoded(name) for name in _LEFT_AS_BYTES},
}
