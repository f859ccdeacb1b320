"""The structs in the engine's own sets and maps, which tags before UE 5.4 do not name."""

import copy
from collections.abc import Callable

from pakfs.assets.properties.cursor import Json
from pakfs.assets.properties.rare_natives import NATIVE_STRUCTS
from pakfs.assets.properties.scalars import GUID, SOFT_PATH
from pakfs.assets.properties.serializer import Cursor, Editor, Serializer, Stored


class _OnceGuessed(Serializer):
    """A struct that pakfs 0.2 took for another of its size. Views that were edited then still compile."""

    def __init__(self, name: str, guess: str, is_guess: Callable[[Json], bool]) -> None:
        self._right, self._guess, self._is_guess = NATIVE_STRUCTS[name], NATIVE_STRUCTS[guess], is_guess

    def read(self, cursor: Cursor) -> Json:
        return self._right.read(cursor)

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        if not self._is_guess(new):
            return self._right.write(editor, new, old)
        data = self._guess.write(editor, new, None)
        cursor = copy.copy(editor.cursor)
        cursor.start(data, cursor.since.engine)
        editor.will_show(self.read(cursor))
        return data


_COLOR = _OnceGuessed("LinearColor", "Guid", lambda value: isinstance(value, str))
_IDENTIFIER = _OnceGuessed(
    "MovieSceneTrackIdentifier", "Color", lambda value: isinstance(value, dict) and "R" in value
)
_VARIABLE = NATIVE_STRUCTS["NiagaraVariable"]

WELL_KNOWN: dict[str, Serializer] = {  # by struct and property; `.Key` follows for a map's keys
    "AnimSequence.AttributeCurves.Key": NATIVE_STRUCTS["AnimationAttributeIdentifier"],
    "AnimSequence.AttributeCurves": NATIVE_STRUCTS["AttributeCurve"],
    "DatasmithMaterialInstanceTemplate.VectorParameterValues": _COLOR,
    "LevelSequenceBindingReferences.AnimSequenceInstances": GUID,
    "LevelSequenceBindingReferences.BindingIdToReferences.Key": GUID,
    "LevelSequenceBindingReferences.PostProcessInstances": GUID,
    "MovieSceneEvaluationTemplate.Tracks.Key": _IDENTIFIER,
    "MovieSceneSequenceHierarchy.Hierarchy.Key": _IDENTIFIER,  # a sequence's id has the same layout
    "MovieSceneSequenceHierarchy.SubSequences.Key": _IDENTIFIER,
    "MovieSceneTemplateGenerationLedger.SubSectionRanges.Key": GUID,
    "MovieSceneTemplateGenerationLedger.SubSectionRanges": NATIVE_STRUCTS["MovieSceneFrameRange"],
    "MovieSceneTemplateGenerationLedger.TrackReferenceCounts.Key": _IDENTIFIER,
    "MovieSceneTemplateGenerationLedger.TrackSignatureToTrackIdentifier.Key": GUID,
    "MovieSceneTemplateGenerationLedger.TrackSignatureToTrackIdentifier": _IDENTIFIER,
    "NiagaraParameterStore.ParameterOffsets.Key": _VARIABLE,
    "NiagaraScriptExecutionParameterStore.ParameterOffsets.Key": _VARIABLE,
    "NiagaraUserRedirectionParameterStore.ParameterOffsets.Key": _VARIABLE,
    "NiagaraUserRedirectionParameterStore.UserParameterRedirects.Key": _VARIABLE,
    "NiagaraUserRedirectionParameterStore.UserParameterRedirects": _VARIABLE,
    "UserInterfaceSettings.SoftwareCursors": SOFT_PATH,
}
