"""The objects of C++ code (`/Script/...`), which a Zen package knows only by the hashes of their paths."""

import functools
import struct
from collections.abc import Sequence

from pakfs.assets.package.limits import MAX_ITEMS, MAX_OUTERS
from pakfs.assets.package.names import POSITION_BITS, name_text
from pakfs.assets.package.zen_header import NULL_ID
from pakfs.assets.source import ScriptObjectChunks
from pakfs.unreal.binary import Reader
from pakfs.unreal.hashes import script_object_id
from pakfs.unreal.name_batch import NameBatch

Chain = tuple[str, ...]  # an object's package, its outers and its own name

# Ids are the same in every game, so these are known without the game's `global.utoc`.
_COMMON_CLASSES = {
    "/Script/CoreUObject": """
        Class DelegateFunction Enum Function Interface MetaData Object ObjectRedirector Package ScriptStruct
        UserDefinedStruct""",
    "/Script/Engine": """
        Actor ActorComponent AimOffsetBlendSpace AnimBlueprintGeneratedClass AnimComposite AnimInstance
        AnimMontage AnimSequence ArrowComponent AudioComponent BillboardComponent BlendSpace BlendSpace1D
        Blueprint BlueprintFunctionLibrary BlueprintGeneratedClass BodySetup BoxComponent CameraComponent
        CapsuleComponent Character CharacterMovementComponent ChildActorComponent ComponentDelegateBinding
        CompositeCurveTable CompositeDataTable CurveFloat CurveLinearColor CurveLinearColorAtlas CurveTable
        CurveVector DamageType DataAsset DataTable DecalComponent Font FontFace GameInstance GameModeBase HUD
        InheritableComponentHandler InstancedStaticMeshComponent Level LevelScriptActor LightMapTexture2D
        LightMapVirtualTexture2D MapBuildDataRegistry Material MaterialFunction MaterialInstanceConstant
        MaterialParameterCollection Model MorphTarget ParticleSystem ParticleSystemComponent Pawn
        PhysicsAsset PhysicsConstraintTemplate PlayerController PointLightComponent PoseAsset PrimaryDataAsset
        SaveGame SceneComponent SCS_Node ShadowMapTexture2D SimpleConstructionScript SkeletalBodySetup
        SkeletalMesh SkeletalMeshComponent SkeletalMeshSocket Skeleton SoundAttenuation SoundClass
        SoundConcurrency SoundCue SoundMix SoundNodeRandom SoundNodeWavePlayer SoundSubmix SoundWave
        SphereComponent SplineComponent SpotLightComponent SpringArmComponent StaticMesh StaticMeshActor
        StaticMeshComponent StaticMeshSocket StringTable TableRowBase Texture Texture2D Texture2DArray
        TextureCube TextureCubeArray TextureLightProfile TextureRenderTarget2D TimelineComponent
        TimelineTemplate UserDefinedEnum UserDefinedStruct VirtualTexture2D VolumeTexture World
        WorldSettings""",
    "/Script/EnhancedInput": "InputAction InputMappingContext",
    "/Script/LevelSequence": "LevelSequence",
    "/Script/MovieScene": "MovieScene",
    "/Script/NavigationSystem": "NavCollision",
    "/Script/Niagara": "NiagaraScript NiagaraSystem",
    "/Script/PhysicsCore": "PhysicalMaterial",
    "/Script/UMG": """
        Border Button CanvasPanel CanvasPanelSlot HorizontalBox HorizontalBoxSlot Image Overlay OverlaySlot
        SizeBox TextBlock UserWidget VerticalBox VerticalBoxSlot WidgetAnimation WidgetBlueprintGeneratedClass
        WidgetTree""",
}


def join_chain(chain: Sequence[str]) -> str:
    """Return a path such as `/Game/A.Object:Sub.SubSub`."""
    return ".".join(chain) if len(chain) < 3 else f"{chain[0]}.{chain[1]}:{'.'.join(chain[2:])}"


def class_path(name: str) -> str:
    """Complete a bare class name. One that is not common is taken to be of `/Script/Engine`."""
    modules = (module for module, names in reversed(_COMMON_CLASSES.items()) if name in names.split())
    return name if name.startswith("/") else f"{next(modules, '/Script/Engine')}.{name}"


@functools.cache
def _common_classes() -> dict[int, Chain]:
    chains: list[Chain] = [(module,) for module in _COMMON_CLASSES]
    chains += [(module, name) for module, names in _COMMON_CLASSES.items() for name in names.split()]
    return {script_object_id(join_chain(chain)): chain for chain in chains}


@functools.cache
def common_default_objects() -> dict[int, Chain]:
    chains = [(chain[0], "Default__" + chain[1]) for chain in _common_classes().values() if len(chain) == 2]
    return {script_object_id(join_chain(chain)): chain for chain in chains}


def common_class(object_id: int) -> Chain | None:
    return _common_classes().get(object_id)


_ENTRY = struct.Struct("<2I3Q")  # `FScriptObjectEntry`: name, own id, outer, and a default object's class


class ScriptObjects:
    """The table in a game's `global.utoc`."""

    def __init__(self, chunks: ScriptObjectChunks) -> None:
        reader = Reader(chunks.table, "the table of script objects in global.utoc")
        names = chunks.names
        batch = NameBatch.read(reader, MAX_ITEMS) if names is None else NameBatch.read_ue4(names, MAX_ITEMS)
        self._names = batch.texts
        self._table = reader.array(_ENTRY.size, MAX_ITEMS)
        self._numbers = {own: n for n, (own,) in enumerate(struct.iter_unpack("<8xQ16x", self._table))}

    def __len__(self) -> int:
        return len(self._numbers)

    def chain(self, object_id: int) -> Chain | None:
        chain: Chain = ()
        while (row := self._numbers.get(object_id)) is not None and len(chain) < MAX_OUTERS:
            name, number, _, object_id, _ = _ENTRY.unpack_from(self._table, _ENTRY.size * row)
            if name & POSITION_BITS >= len(self._names):
                break
            chain = name_text(self._names, name & POSITION_BITS, number), *chain
            if object_id == NULL_ID:
                return chain
        return None

    def paths_in(self, module: str) -> list[str]:
        """Return the paths of the objects directly inside a module such as `/Script/Engine`."""
        module_id = script_object_id(module)
        ids = (own for _, _, own, outer, _ in _ENTRY.iter_unpack(self._table) if outer == module_id)
        return [join_chain(chain) for chain in map(self.chain, ids) if chain]

    @functools.cached_property
    def classes(self) -> frozenset[int]:
        """The ids of the objects that have a default object."""
        return frozenset(class_id for (class_id,) in struct.iter_unpack("<24xQ", self._table))
