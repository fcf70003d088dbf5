<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>app.parlour.Parlour</id>
  <name>Parlour</name>
  <summary>Chat privately with language models</summary>
  <metadata_license>MIT</metadata_license>
  <project_license>MIT</project_license>
  <description>
    <p>Pick a model, then type or dictate, and ask about your own documents. After the download Parlour needs no network, and nothing leaves your computer.</p>
  </description>
  <launchable type="desktop-id">parlour.desktop</launchable>
  <provides><binary>parlour</binary><mediatype>application/x-gguf</mediatype></provides>
  <content_rating type="oars-1.1"/>
</component>
