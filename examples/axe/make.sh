#!/usr/bin/env bash
# Make a mod with a new item: its row, its icon, its sound and its German name.
#
#     examples/axe/make.sh ~/Games/X
#
# It writes the mod's source code to axe/ and the mod to Axe_P.pak, with a container if the game needs one.
# The paths and the row's members are those of the manual's game; `pakfs grep` finds your game's.
set -euo pipefail
game=${1:?name the folder of the game}
here=$(dirname -- "$0")
content=axe/Game/Content

# A new row, made from the sword's. It refers to two assets that the game does not have.
pakfs extract "$game" axe --view json --filter DT_Items.uasset.json
table=$(jq '.[0].Rows.Axe = .[0].Rows.Sword + {
    Damage: 20,
    Icon: "/Game/UI/T_Axe.T_Axe",
    Sound: "/Game/Audio/S_Swing.S_Swing",
    Title: {Namespace: "Items", Key: "Axe", SourceString: "Axe"}
}' $content/Items/DT_Items.uasset.json)
printf '%s\n' "$table" >$content/Items/DT_Items.uasset.json

# A picture or a sound under a free name becomes a new asset.
mkdir -p $content/UI $content/Audio $content/Localization/Game/de
cp "$here/axe.png" $content/UI/T_Axe.uasset.png
cp "$here/swing.ogg" $content/Audio/S_Swing.uasset.ogg

# The game's other translations stay as they are.
cp "$here/de.po" $content/Localization/Game/de/Game.locres.po

pakfs-build --patch axe Axe_P.pak --game "$game" --force
pakfs check Axe_P.pak "$game"
